package install_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestKrewManifestListsEachArchive(t *testing.T) {
	s := scenario.New(t, cluster)
	cmd := exec.CommandContext(t.Context(), controlplane.Path("hack", "krew.sh"), "v1.2.3", "https://example.com/v1.2.3") //nolint:gosec // our own script
	cmd.Stdin = strings.NewReader("00  install.yaml\n01  poolwarden_v1.2.3_linux_arm64.tar.gz\n02  poolwarden_v1.2.3_windows_amd64.tar.gz\n")
	plugin := parse(s, string(must(cmd.Output())(s)))["Plugin/poolwarden"]
	s.Expect(plugin.Object["spec"]).To(HaveKeyWithValue("version", "v1.2.3"))
	s.Expect(plugin.Object["spec"]).To(HaveKeyWithValue("platforms", HaveExactElements(
		And(HaveKeyWithValue("sha256", "01"), HaveKeyWithValue("uri", "https://example.com/v1.2.3/poolwarden_v1.2.3_linux_arm64.tar.gz"),
			HaveKeyWithValue("selector", HaveKeyWithValue("matchLabels", map[string]any{"os": "linux", "arch": "arm64"}))),
		And(HaveKeyWithValue("sha256", "02"), HaveKeyWithValue("bin", "kubectl-poolwarden.exe"),
			HaveKeyWithValue("files", ContainElement(HaveKeyWithValue("from", "poolwarden_v1.2.3_windows_amd64/kubectl-poolwarden.exe")))),
	)))
}
