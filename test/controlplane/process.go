package controlplane

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Process is a program running in the background, with its output in a file.
type Process struct {
	// LogFile receives the program's standard output and standard error.
	LogFile string

	program string
	cmd     *exec.Cmd
	exited  chan struct{}
	err     error
}

// StartProcess starts a program, which runs until it is stopped or killed, or this process ends.
func StartProcess(logFile, program string, args ...string) (*Process, error) {
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), tether, append([]string{program}, args...)...) //nolint:gosec // the programs are those that the tests fetch or build
	p := &Process{LogFile: logFile, program: program, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal, if the process is still there.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and reports whether it did so cleanly. A
// program in which the race detector found something does not.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		p.Kill()
	}
	if p.err != nil {
		return fmt.Errorf("%s: %w\n%s", p.program, p.err, p.logTail())
	}
	return nil
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.LogFile)
	return string(log)
}

func (p *Process) logTail() string {
	log := p.Log()
	return log[max(0, len(log)-8<<10):]
}

var portsHandedOut sync.Map

// FreePort returns a loopback port that nothing listens on, never the same one twice.
func FreePort(ctx context.Context) (int, error) {
	for {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return 0, err
		}
		port := listener.Addr().(*net.TCPAddr).Port
		if err := listener.Close(); err != nil {
			return 0, err
		}
		if _, taken := portsHandedOut.LoadOrStore(port, true); !taken {
			return port, nil
		}
	}
}
