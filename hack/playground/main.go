// Command playground runs a local control plane with the operator, for exploring.
//
//	playground up [operator flags]
//	playground down
//
// Its files are in .playground, or in $PLAYGROUND_DIR.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

var dir = cmp.Or(os.Getenv("PLAYGROUND_DIR"), controlplane.Path(".playground"))

// lockFile is locked for as long as the supervisor runs, and holds its process ID.
const lockFile = "supervisor.pid"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := errors.New("usage: playground up [operator flags] | down")
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "up":
			err = up(ctx, os.Args[2:])
		case "down":
			err = down(ctx)
		case "supervise":
			err = supervise(ctx, os.Args[2:])
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "playground:", err)
		os.Exit(1)
	}
}

// up starts a supervisor that outlives this process, and waits until it reports that all is ready.
func up(ctx context.Context, operatorArgs []string) error {
	if _, running := supervisor(); running {
		return errors.New("it is running already: run make playground-down first")
	}
	for _, tool := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		if _, err := controlplane.Tool(ctx, tool); err != nil {
			return err
		}
	}
	if err := errors.Join(removeFiles(), os.MkdirAll(dir, 0o750)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "supervisor.log"))
	if err != nil {
		return err
	}
	defer log.Close()

	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager and poolwarden on loopback...")
	cmd := exec.CommandContext(context.WithoutCancel(ctx), os.Args[0], append([]string{"supervise"}, operatorArgs...)...) //nolint:gosec // runs itself
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	report, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// An interrupt stops the supervisor only while it is starting.
	detach := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer detach()
	if said, _ := io.ReadAll(report); len(said) > 0 {
		fmt.Print(string(said))
		return nil
	}
	err = cmd.Wait()
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("it did not start: %w\n%s", err, said)
}

func down(ctx context.Context) error {
	if pid, running := supervisor(); running {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			return err
		}
		if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
			_, running := supervisor()
			return !running, nil
		}); err != nil {
			return fmt.Errorf("process %d did not stop: %w", pid, err)
		}
		fmt.Println("The playground has stopped.")
	}
	return removeFiles()
}

// supervisor goes by the lock, not by the process ID, which may have been reused since.
func supervisor() (pid int, running bool) {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if err != nil {
		return 0, false
	}
	defer file.Close()
	if lock(file) == nil {
		return 0, false
	}
	text, _ := io.ReadAll(file)
	pid, err = strconv.Atoi(string(text))
	return pid, err == nil
}

func lock(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// removeFiles removes what the playground wrote, and the directory if that was all.
func removeFiles() error {
	for _, name := range []string{lockFile, "supervisor.log", "kubeconfig", "kubectl", "poolwarden.pid", "poolwarden.log"} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_ = os.Remove(dir)
	return nil
}
