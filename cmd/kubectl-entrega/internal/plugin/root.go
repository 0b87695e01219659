// Package plugin is "kubectl entrega". It works through the Kubernetes API alone, under the user's own RBAC.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/version"
)

// completionHelper is the program that kubectl runs to complete this plugin's arguments.
const completionHelper = "kubectl_complete-entrega"

// Main runs the plugin and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	// client-go logs errors that it also returns.
	klog.SetLogger(logr.Discard())

	s := &session{
		kube: genericclioptions.NewConfigFlags(true),
		in:   os.Stdin,
		out:  display.NewPrinter(os.Stdout),
		log:  display.NewPrinter(os.Stderr),
	}
	root := newRootCommand(s)
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == completionHelper {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	err := cmp.Or(root.ExecuteContext(ctx), s.out.Err())
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	s.log.Failure(err)
	return 1
}

func newRootCommand(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-entrega",
		Short: "Publish, watch and repair Entrega's webhook deliveries",
		Example: `  # See which endpoints are in trouble, and why
  kubectl entrega status
  kubectl entrega status crm

  # After an outage, turn an endpoint back on and send what it missed
  kubectl entrega reactivate crm
  kubectl entrega recover crm --since 24h`,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl entrega"},
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.SetVersionTemplate("kubectl-entrega {{.Version}}\n")
	s.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&s.format, "output", "o", "Print json or yaml instead of text")
	root.AddCommand(
		newStatusCommand(s), newPublishCommand(s), newTailCommand(s), newTestCommand(s), newRedeliverCommand(s),
		newReactivateCommand(s), newRotateCommand(s), newRecoverCommand(s), newKeyCommand(s), newVersionCommand(s),
		newImportCommand(s), newExportCommand(s), newEventTypesCommand(s), newSearchCommand(s), newUsageCommand(s), newAuditCommand(s),
		newConsoleCommand(s), newSourcesCommand(s), newOutboxSchemaCommand(s),
	)
	setUpHelp(root)
	s.completeGlobalFlags(root)
	return root
}

func newVersionCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the plugin's version",
		Example: "  kubectl entrega version",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return s.show(map[string]string{"version": version.String()}, func() {
				s.out.Line("kubectl-entrega " + version.String())
			})
		},
	}
}
