// Command kubectl-poolwarden is the kubectl plugin that says why a model does not
// serve and who uses it, judges a change before it is made, and undoes a held delete.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl

	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

const (
	exitFindings   = 1
	exitCannotTell = 2
)

func main() {
	terminal := output.NewTerminal(os.Stdin, os.Stdout, os.Stderr)
	root := newRootCommand(terminal)
	// kubectl completes a plugin's arguments by running a program of this name, which can be a link to this one.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	switch err := root.Execute(); {
	case err == nil:
	case errors.Is(err, plugin.ErrFindings):
		os.Exit(exitFindings)
	case errors.Is(err, plugin.ErrIncomplete):
		os.Exit(exitCannotTell)
	default:
		fmt.Fprintln(terminal.Err, "error:", strings.TrimSpace(strings.ReplaceAll(err.Error(), "\t", "  ")))
		os.Exit(exitCannotTell)
	}
}
