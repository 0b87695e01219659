package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// source lists the candidates for an argument.
type source func(context.Context) ([]string, error)

// completeEach offers the candidates that have not been typed yet. A failure offers none.
func (s *session) completeEach(candidates source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if s.connect() != nil {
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

// completeOne is completeEach for a command with one argument.
func (s *session) completeOne(candidates source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, typed []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(typed) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return s.completeEach(candidates)(cmd, typed, prefix)
	}
}

func (s *session) completeGlobalFlags(root *cobra.Command) {
	cobra.CheckErr(root.MarkPersistentFlagFilename("kubeconfig"))
	completeWith(root, "output", string(display.JSON), string(display.YAML))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("context", s.completeEach(s.contextNames)))
	cobra.CheckErr(root.RegisterFlagCompletionFunc("namespace", s.completeEach(s.endpointNamespaces)))
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func (s *session) contextNames(context.Context) ([]string, error) {
	config, err := s.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Collect(maps.Keys(config.Contexts)), err
}

func (s *session) endpointNames(ctx context.Context) (names []string, err error) {
	endpoints, err := s.client.Endpoints(ctx, "")
	for i := range endpoints {
		names = append(names, endpoints[i].Name)
	}
	return names, err
}

// endpointNamespaces lists, in order, the namespaces that have an endpoint.
func (s *session) endpointNamespaces(ctx context.Context) (names []string, err error) {
	endpoints, err := s.client.In("").Endpoints(ctx, "")
	for i := range endpoints {
		names = append(names, endpoints[i].Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// eventNames lists the fields that endpoints subscribe to by their exact names.
func (s *session) eventNames(ctx context.Context) (names []string, err error) {
	endpoints, err := s.client.Endpoints(ctx, "")
	for i := range endpoints {
		names = append(names, endpoints[i].Spec.Events...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "*") }), err
}

func (s *session) keyNames(ctx context.Context) (names []string, err error) {
	secrets, err := s.client.Keys(ctx)
	for i := range secrets {
		names = append(names, secrets[i].Name)
	}
	return names, err
}
