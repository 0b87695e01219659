// Package cli holds what the plugin's commands share: the connection to the cluster, the streams, and common flags.
package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/version"
)

// Connection is the cluster and the namespace that a command works on.
type Connection struct {
	// Flags are kubectl's own, such as --context and --namespace.
	Flags *genericclioptions.ConfigFlags
	// Warnings gets those of the API server.
	Warnings      rest.WarningHandlerWithContext
	AllNamespaces bool
	// Client is set when the body that Online returns begins to run.
	Client cluster.Client
}

func (c *Connection) connect() error {
	config, err := c.Flags.ToRESTConfig()
	if err != nil {
		return err
	}
	config.UserAgent = "kubectl-entrega/" + version.String()
	config.WarningHandlerWithContext = c.Warnings
	namespace := ""
	if !c.AllNamespaces {
		if namespace, _, err = c.Flags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return err
		}
	}
	c.Client, err = cluster.New(config, namespace)
	return err
}

// Online returns a command's body that connects to the cluster and then calls run.
func (c *Connection) Online(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if c.AllNamespaces && len(args) > 0 {
			return errors.New("a name belongs to one namespace; use -n instead of -A")
		}
		if err := c.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

// AddAllNamespacesFlag adds -A.
func (c *Connection) AddAllNamespacesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.AllNamespaces, "all-namespaces", "A", false, "Cover every namespace")
}

// Where names the namespaces that the command covers.
func (c *Connection) Where() string {
	if c.AllNamespaces {
		return "any namespace"
	}
	return "the namespace " + c.Client.Namespace
}

// Kubectl returns a command to suggest, aimed at the same cluster and namespace as this one.
func (c *Connection) Kubectl(words ...string) []string {
	words = append([]string{"kubectl"}, words...)
	for _, flag := range [][]string{{"-n", *c.Flags.Namespace}, {"--context", *c.Flags.Context}, {"--kubeconfig", *c.Flags.KubeConfig}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

// Entrega returns a command of the plugin to suggest, as Kubectl does.
func (c *Connection) Entrega(words ...string) []string {
	return c.Kubectl(append([]string{"entrega"}, words...)...)
}

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// Candidates lists the values to offer for an argument.
type Candidates func(context.Context) ([]string, error)

// CompleteEach offers the candidates that have not been typed yet. A failure offers none.
func (c *Connection) CompleteEach(candidates Candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if c.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, _ := candidates(ctx)
		names = slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(typed, name) || display.Clean(name) != name
		})
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteOne is CompleteEach for a command with one argument.
func (c *Connection) CompleteOne(candidates Candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(typed) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return c.CompleteEach(candidates)(cmd, typed, prefix)
	}
}

// CompleteGlobalFlags sets up completion for the flags that every command has.
func (c *Connection) CompleteGlobalFlags(root *cobra.Command) {
	cobra.CheckErr(root.MarkPersistentFlagFilename("kubeconfig"))
	CompleteWith(root, "output", string(display.JSON), string(display.YAML))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", c.CompleteEach(c.contextNames)))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", c.CompleteEach(c.EndpointNamespaces)))
}

// CompleteWith offers fixed choices for a flag.
func CompleteWith(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func (c *Connection) contextNames(context.Context) ([]string, error) {
	config, err := c.Flags.ToRawKubeConfigLoader().RawConfig()
	return slices.Collect(maps.Keys(config.Contexts)), err
}

// EndpointNames lists the names of the namespace's endpoints.
func (c *Connection) EndpointNames(ctx context.Context) (names []string, err error) {
	endpoints, err := c.Client.Endpoints(ctx)
	for i := range endpoints {
		names = append(names, endpoints[i].Name)
	}
	return names, err
}

// EndpointNamespaces lists, in order, the namespaces that have an endpoint.
func (c *Connection) EndpointNamespaces(ctx context.Context) (names []string, err error) {
	endpoints, err := c.Client.In("").Endpoints(ctx)
	for i := range endpoints {
		names = append(names, endpoints[i].Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// EventNames lists the fields that endpoints subscribe to by their exact names.
func (c *Connection) EventNames(ctx context.Context) (names []string, err error) {
	endpoints, err := c.Client.Endpoints(ctx)
	for i := range endpoints {
		names = append(names, endpoints[i].Spec.Events...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "*") }), err
}

// KeyNames lists the names of the namespace's API keys.
func (c *Connection) KeyNames(ctx context.Context) (names []string, err error) {
	secrets, err := c.Client.Keys(ctx)
	for i := range secrets {
		names = append(names, secrets[i].Name)
	}
	return names, err
}
