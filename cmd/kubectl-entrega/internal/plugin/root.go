// Package plugin puts the commands of "kubectl entrega" together. They work through the Kubernetes API alone,
// under the user's own RBAC.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/console"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/endpoints"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/eventtypes"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/history"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/keys"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/sources"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd/transfer"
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

	streams := &cli.Streams{In: os.Stdin, Out: display.NewPrinter(os.Stdout), Log: display.NewPrinter(os.Stderr)}
	root := newRootCommand(&cli.Connection{Flags: genericclioptions.NewConfigFlags(true), Warnings: streams}, streams, clock.RealClock{})
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == completionHelper {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	err := cmp.Or(root.ExecuteContext(ctx), streams.Out.Err())
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	streams.Log.Failure(err)
	return 1
}

func newRootCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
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
	conn.Flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&streams.Format, "output", "o", "Print json or yaml instead of text")
	root.AddCommand(slices.Concat(
		endpoints.Commands(conn, streams, clk), history.Commands(conn, streams, clk), transfer.Commands(conn, streams, clk), sources.Commands(conn, streams, clk),
	)...)
	root.AddCommand(keys.Command(conn, streams, clk), eventtypes.Command(streams, conn.Flags.Namespace), console.Command(conn, streams, clk), newVersionCommand(streams))
	setUpHelp(root)
	conn.CompleteGlobalFlags(root)
	return root
}

func newVersionCommand(streams *cli.Streams) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the plugin's version",
		Example: "  kubectl entrega version",
		Args:    cli.Takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return streams.Show(map[string]string{"version": version.String()}, func() {
				streams.Out.Line("kubectl-entrega " + version.String())
			})
		},
	}
}

const usageTemplate = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{- if .HasAvailableSubCommands}}

Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}}  {{.Short}}{{end}}{{end}}{{end}}
{{- if .HasExample}}

Examples:
{{.Example}}{{end}}

Flags:
{{.Flags.FlagUsagesWrapped 80 | trimTrailingWhitespaces}}

kubectl's other connection flags work too, such as --as and --request-timeout.
`

// setUpHelp keeps help within 80 columns, and free of the many connection flags that few people use.
func setUpHelp(root *cobra.Command) {
	shown := map[string]string{
		"namespace":  "The namespace, if not the context's",
		"context":    "The kubeconfig context to use",
		"kubeconfig": "The kubeconfig file to use",
	}
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if usage, ok := shown[flag.Name]; ok {
			flag.Usage = usage
		} else if flag.Name != "output" {
			flag.Hidden = true
		}
	})
	root.SetUsageTemplate(usageTemplate)
	root.SetFlagErrorFunc(cli.UsageError)
}
