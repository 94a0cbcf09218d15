package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// tether runs a program so that it does not outlive this process.
var tether = Path("test", "controlplane", "tether.sh")

// tetheredTool returns a path in dir that runs a Tool through tether. envtest takes
// only a path, and gives its programs process groups that Ctrl-C does not reach.
func tetheredTool(ctx context.Context, dir, name string) (string, error) {
	program, err := Tool(ctx, name)
	if err != nil {
		return "", err
	}
	link := filepath.Join(dir, name)
	return link, errors.Join(os.Symlink(tether, link), os.Symlink(program, link+".program"))
}
