package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/version"
)

// parallelRequests bounds the requests that a command has in flight.
const parallelRequests = 8

// session is what the commands of one run share.
type session struct {
	kube          *genericclioptions.ConfigFlags
	format        display.Format
	allNamespaces bool
	tenant        word

	in *os.File
	// out takes results, and log everything that a pipe should not see.
	out, log *display.Printer
	warnings sync.Mutex

	// client is set by connect.
	client cluster.Client
}

// list is how -o prints several results.
type list[T any] struct {
	Items []T `json:"items"`
}

func listOf[T any](items []T) list[T] { return list[T]{Items: append([]T{}, items...)} }

// page is a list that --limit may have cut short.
type page[T any] struct {
	list[T]
	HasMore bool `json:"hasMore"`
}

func (s *session) connect() error {
	config, err := s.kube.ToRESTConfig()
	if err != nil {
		return err
	}
	config.UserAgent = "kubectl-entrega/" + version.String()
	config.WarningHandlerWithContext = s
	namespace := ""
	if !s.allNamespaces {
		if namespace, _, err = s.kube.ToRawKubeConfigLoader().Namespace(); err != nil {
			return err
		}
	}
	s.client, err = cluster.New(config, namespace)
	return err
}

// HandleWarningHeaderWithContext shows a warning from the API server.
func (s *session) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	s.warnf("%s", text)
}

// warnf is safe for concurrent use.
func (s *session) warnf(format string, args ...any) {
	s.warnings.Lock()
	defer s.warnings.Unlock()
	s.log.Hanging("Warning: ", fmt.Sprintf(format, args...))
}

// online makes the body of a command that talks to the cluster.
func (s *session) online(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if s.allNamespaces && len(args) > 0 {
			return errors.New("a name belongs to one namespace; use -n instead of -A")
		}
		if err := s.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

func (s *session) addAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Cover every namespace")
}

// show prints a result as -o asks, or else as text.
func (s *session) show(result any, text func()) error {
	if s.format != "" {
		return s.out.Encode(s.format, result)
	}
	text()
	return nil
}

// where names the namespaces that the command covers.
func (s *session) where() string {
	if s.allNamespaces {
		return "any namespace"
	}
	return "the namespace " + s.client.Namespace
}

// kubectl returns a command to suggest, aimed at the same cluster and namespace as this one.
func (s *session) kubectl(words ...string) []string {
	words = append([]string{"kubectl"}, words...)
	for _, flag := range [][]string{{"-n", *s.kube.Namespace}, {"--context", *s.kube.Context}, {"--kubeconfig", *s.kube.KubeConfig}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

// entrega is kubectl for one of the plugin's own commands.
func (s *session) entrega(words ...string) []string {
	return s.kubectl(append([]string{"entrega"}, words...)...)
}

// printTable prints rows that begin with a namespace, which it shows only under -A.
func (s *session) printTable(layout display.Layout, rows [][]string) {
	if !s.allNamespaces {
		rows = withoutFirstColumn(rows)
	}
	s.out.TableWith(layout, rows)
}

func withoutFirstColumn(rows [][]string) [][]string {
	for i := range rows {
		rows[i] = rows[i][1:]
	}
	return rows
}

// addColumn adds a last column if any of its cells has a value, so that the others stay where scripts expect them.
func addColumn(rows [][]string, title string, cell func(row int) string) {
	cells, used := []string{title}, false
	for i := range rows[1:] {
		cells, used = append(cells, cmp.Or(cell(i), "-")), used || cell(i) != ""
	}
	for i := 0; used && i < len(rows); i++ {
		rows[i] = append(rows[i], cells[i])
	}
}
