package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// Kubectl runs the real kubectl as the administrator, and returns its standard output.
// An error includes its standard error.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return Output(KubectlCommand(ctx, c.Kubeconfig, args...))
}

// Kubectl is ControlPlane.Kubectl with these credentials.
func (i Identity) Kubectl(ctx context.Context, args ...string) (string, error) {
	return Output(KubectlCommand(ctx, i.Kubeconfig, args...))
}

// KubectlCommand prepares a run of the real kubectl, for callers that supply input or stream output.
// Plugins in the checkout's bin directory come first on its PATH.
func KubectlCommand(ctx context.Context, kubeconfig string, args ...string) *exec.Cmd {
	path, err := programs.Kubernetes("kubectl")
	cmd := exec.CommandContext(ctx, path, args...)
	if err != nil {
		cmd.Path, cmd.Err = "kubectl", err
	}
	// Variables rather than flags, which kubectl refuses before the name of a plugin.
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(filepath.Dir(kubeconfig), "cache"), "KUBERC=off")
	if root, err := programs.Root(); err == nil {
		cmd.Env = append(cmd.Env, "PATH="+filepath.Join(root, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	return cmd
}

// Output runs a command and returns its standard output. An error includes its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s",
			filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, stderr.String())
	}
	return stdout.String(), nil
}
