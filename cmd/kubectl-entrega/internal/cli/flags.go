package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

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
	root.SetFlagErrorFunc(usageError)
}

func usageError(cmd *cobra.Command, err error) error {
	return display.Advise("For usage and examples, run:", strings.Fields(cmd.CommandPath()+" --help")).For(err)
}

// unlimited is takes' upper bound for a list of arguments.
const unlimited = -1

// takes checks the number of arguments, and that none is empty or would be changed by JSON encoding.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("%s is missing", strings.TrimSuffix(strings.Fields(cmd.Use)[1], "...")))
		case most != unlimited && len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		case slices.Contains(args, ""):
			return usageError(cmd, errors.New("an argument is empty"))
		case slices.ContainsFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }):
			return errors.New("an argument is not UTF-8")
		default:
			return nil
		}
	}
}

// word is a flag that may be left out but not left empty: an unset shell variable must not widen a
// key, or send an event to another audience.
type word string

func (w *word) String() string { return string(*w) }
func (*word) Type() string     { return "string" }

func (w *word) Set(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty; give a value or leave the flag out")
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8")
	default:
		*w = word(text)
		return nil
	}
}
