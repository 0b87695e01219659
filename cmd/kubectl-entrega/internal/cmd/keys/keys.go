// Package keys has the command key, which manages the Secrets that hold API keys.
package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const keyPrefix = "sk_live_"

// Entries of an API key's Secret.
const (
	keyEntry       = "key"
	scopesEntry    = "scopes"
	tenantEntry    = "tenant"
	rateLimitEntry = "rateLimit"
)

const publishScope = "publish"

var allScopes = []string{publishScope, "read", "manage"}

// apiKey is what -o prints for a key.
type apiKey struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Scopes    []string `json:"scopes"`
	Tenant    string   `json:"tenant,omitempty"`
	// RateLimit is in requests a second.
	RateLimit float64     `json:"rateLimit,omitempty"`
	CreatedAt metav1.Time `json:"createdAt"`
	// Key is set only by "key create".
	Key string `json:"key,omitempty"`
	// LastUsedAt is set only by "key list", for a key that has been used.
	LastUsedAt *metav1.Time `json:"lastUsedAt,omitempty"`

	useKnown bool
}

type keyCommands struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
}

// Command returns the command key, with its subcommands.
func Command(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &keyCommands{conn: conn, streams: streams, clock: clk}
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Create, list and revoke keys for the REST API",
		Example: `  kubectl entrega key create shop --scopes publish
  kubectl entrega key list
  kubectl entrega key revoke shop`,
		// Without these two, cobra answers a misspelt subcommand with help and exit code 0.
		Args: cli.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.createCommand(), c.listCommand(), c.revokeCommand())
	return cmd
}

func (c *keyCommands) createCommand() *cobra.Command {
	var scopes, tenant, rateLimit cli.Word
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a key, and show it once",
		Long: `Create a key for the namespace, as a Secret called NAME. The key alone goes to
standard output, and no command of this plugin shows it again.`,
		Example: `  # A key that can only publish
  KEY=$(kubectl entrega key create shop --scopes publish)

  # A key with which a customer manages their own endpoints
  kubectl entrega key create acme --tenant acme --rate-limit 10`,
		Args: cli.Takes(0, 1),
		RunE: c.conn.Online(func(ctx context.Context, args []string) error {
			return c.createKey(ctx, strings.Join(args, ""), string(scopes), strings.TrimSpace(string(tenant)), string(rateLimit))
		}),
	}
	cmd.Flags().Var(&scopes, "scopes", "Some of publish,read,manage (default all)")
	cmd.Flags().Var(&tenant, "tenant", "Limit the key to this tenant; it cannot publish")
	cmd.Flags().Var(&rateLimit, "rate-limit", "Requests a second, with a burst of twice that (default no limit)")
	cli.CompleteWith(cmd, "scopes", allScopes...)
	return cmd
}

func (c *keyCommands) createKey(ctx context.Context, name, scopes, tenant, rateLimit string) error {
	entries := map[string]string{keyEntry: keyPrefix + rand.Text()}
	if tenant != "" {
		entries[tenantEntry] = tenant
	}
	if rateLimit != "" {
		if _, err := endpoint.ParseKeyRateLimit(rateLimit); err != nil {
			return fmt.Errorf("--rate-limit %w, not %q", err, rateLimit)
		}
		entries[rateLimitEntry] = strings.TrimSpace(rateLimit)
	}
	if scopes != "" {
		names := splitScopes(scopes)
		if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(allScopes, name) }) {
			return fmt.Errorf("--scopes may list only publish, read and manage, not %q", scopes)
		}
		if tenant != "" && slices.Contains(names, publishScope) {
			return errors.New("a tenant's key cannot publish; leave out --tenant or the scope publish")
		}
		entries[scopesEntry] = strings.Join(names, ",")
	}
	secret, err := c.conn.Client.CreateKey(ctx, name, entries)
	if err != nil {
		return err
	}
	key := describeKey(secret)
	c.record(ctx, "key.created", &key)
	key.Key = entries[keyEntry]
	return c.streams.Show(key, func() {
		c.streams.Log.Textf("Created the key %s. It is shown only this once.", key.Name)
		c.streams.Out.Line(key.Key)
	})
}

// record only warns of a failure, so that keys can be made and revoked while the dispatcher is down.
func (c *keyCommands) record(ctx context.Context, action string, key *apiKey) {
	if err := c.conn.Client.REST().Record(ctx, cluster.Act{Action: action, Tenant: key.Tenant, Name: key.Name, Scopes: key.Scopes}); err != nil {
		c.streams.Warnf("the audit trail has no line for the key %s: %s", key.Name, err)
	}
}

func (c *keyCommands) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List keys, without their values",
		Example: "  kubectl entrega key list -A",
		Args:    cli.Takes(0, 0),
		RunE: c.conn.Online(func(ctx context.Context, _ []string) error {
			secrets, err := c.conn.Client.Keys(ctx)
			if err != nil {
				return err
			}
			keys := make([]apiKey, len(secrets))
			for i := range secrets {
				keys[i] = describeKey(&secrets[i])
			}
			c.addLastUse(ctx, keys)
			return c.streams.Show(cli.ListOf(keys), func() { c.printKeys(keys) })
		}),
	}
	c.conn.AddAllNamespacesFlag(cmd)
	return cmd
}

func (c *keyCommands) printKeys(keys []apiKey) {
	if len(keys) == 0 {
		c.streams.Log.Textf("There are no keys in %s.", c.conn.Where())
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "SCOPES", "TENANT", "AGE"}}
	for _, key := range keys {
		rows = append(rows, []string{
			key.Namespace, key.Name, cmp.Or(strings.Join(key.Scopes, ","), "none"), cmp.Or(key.Tenant, "-"), display.Age(c.clock, key.CreatedAt.Time),
		})
	}
	display.AddColumn(rows, "RATE LIMIT", func(i int) string {
		if keys[i].RateLimit == 0 {
			return ""
		}
		return strconv.FormatFloat(keys[i].RateLimit, 'f', -1, 64) + "/s"
	})
	display.AddColumn(rows, "LAST USED", func(i int) string {
		switch key := keys[i]; {
		case key.LastUsedAt != nil:
			return display.Age(c.clock, key.LastUsedAt.Time) + " ago"
		case key.useKnown:
			return "never"
		default:
			return "?"
		}
	})
	c.streams.Out.Table(display.Layout{Clip: []string{"TENANT"}, HideFirst: !c.conn.AllNamespaces}, rows)
}

// addLastUse fills in when each key was last used. A failure is only a warning, so that keys can be listed and
// revoked while the dispatcher is down.
func (c *keyCommands) addLastUse(ctx context.Context, keys []apiKey) {
	byNamespace := map[string]map[string]*apiKey{}
	for i := range keys {
		key := &keys[i]
		if byNamespace[key.Namespace] == nil {
			byNamespace[key.Namespace] = map[string]*apiKey{}
		}
		byNamespace[key.Namespace][key.Name] = key
	}
	var failure error
	for namespace, byName := range byNamespace {
		uses, err := c.conn.Client.In(namespace).REST().KeyUses(ctx)
		failure = cmp.Or(failure, err)
		for _, key := range byName {
			key.useKnown = err == nil
		}
		for _, use := range uses {
			// An earlier use was that of another key with the same name.
			if key := byName[use.Name]; key != nil && !use.LastUsedAt.Before(key.CreatedAt.Time) {
				key.LastUsedAt = new(metav1.NewTime(use.LastUsedAt))
			}
		}
	}
	if failure != nil {
		c.streams.Warnf("cannot tell when keys were last used: %s", failure)
	}
}

func (c *keyCommands) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME...",
		Short:             "Revoke keys by deleting their Secrets",
		Example:           "  kubectl entrega key revoke shop",
		Args:              cli.Takes(1, cli.Unlimited),
		ValidArgsFunction: c.conn.CompleteEach(c.conn.KeyNames),
		RunE:              c.conn.Online(c.revokeKeys),
	}
}

func (c *keyCommands) revokeKeys(ctx context.Context, names []string) error {
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, keyPrefix) }) {
		// Sent as a name, the key would end up in the API server's audit log.
		return display.Advise("For the names, run:", c.conn.Entrega("key", "list")).For(errors.New("give the key's name, not the key itself"))
	}
	var revoked []apiKey
	var errs []error
	for _, name := range names {
		if secret, err := c.conn.Client.RevokeKey(ctx, name); err != nil {
			errs = append(errs, err)
		} else {
			revoked = append(revoked, describeKey(secret))
		}
	}
	for i := range revoked {
		c.record(ctx, "key.revoked", &revoked[i])
	}
	return errors.Join(append(errs, c.streams.Show(cli.ListOf(revoked), func() {
		for _, key := range revoked {
			c.streams.Out.Textf("Revoked the key %s.", key.Name)
		}
	}))...)
}

// describeKey gives the scopes that are in effect, which for a tenant's key never include publish.
func describeKey(secret *corev1.Secret) apiKey {
	key := apiKey{
		Namespace: secret.Namespace, Name: secret.Name, CreatedAt: secret.CreationTimestamp,
		Scopes: slices.Clone(allScopes), Tenant: strings.TrimSpace(endpoint.Entry(secret, tenantEntry)),
	}
	if _, narrowed := secret.Data[scopesEntry]; narrowed {
		key.Scopes = splitScopes(endpoint.Entry(secret, scopesEntry))
	}
	if _, narrowed := secret.Data[tenantEntry]; narrowed {
		// The dispatcher refuses a key whose tenant is empty.
		key.Scopes = slices.DeleteFunc(key.Scopes, func(scope string) bool { return scope == publishScope || key.Tenant == "" })
	}
	if _, limited := secret.Data[rateLimitEntry]; limited {
		var err error
		if key.RateLimit, err = endpoint.ParseKeyRateLimit(endpoint.Entry(secret, rateLimitEntry)); err != nil {
			// The dispatcher refuses this key too.
			key.Scopes = []string{}
		}
	}
	return key
}

func splitScopes(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" \t\r\n,;[]\"", r) })
}
