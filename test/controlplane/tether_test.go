package controlplane

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestATetheredProgramDiesWithItsParent(t *testing.T) {
	g := NewWithT(t)
	output, input, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	defer output.Close()
	parent := exec.CommandContext(t.Context(), "sh", "-c", `"$0" sh -c 'echo running; exec sleep 120' & wait`, tether)
	parent.Stdout = input
	g.Expect(parent.Start()).To(Succeed())
	g.Expect(input.Close()).To(Succeed())
	g.Expect(output.SetReadDeadline(time.Now().Add(time.Minute))).To(Succeed())
	g.Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("running\n"))

	g.Expect(parent.Process.Kill()).To(Succeed())
	g.Expect(parent.Wait()).NotTo(Succeed())
	g.Expect(io.ReadAll(output)).To(BeEmpty(), "the pipe closes when the program has gone")
}
