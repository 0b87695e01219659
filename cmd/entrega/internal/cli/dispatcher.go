package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/entrega-dev/entrega/dispatcher"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

const (
	databaseVariable   = "ENTREGA_DATABASE"
	smtpVariable       = "ENTREGA_SMTP_URL"
	oidcSecretVariable = "ENTREGA_OIDC_CLIENT_SECRET"
	databaseUsage      = "SQLite `path` or postgres:// URL (default $" + databaseVariable + ")"
)

// database keeps the variable, which may hold a password, out of the flag's default and so out of --help.
func database(flag string) string { return cmp.Or(flag, os.Getenv(databaseVariable)) }

func newDispatcherCommand() *cobra.Command {
	var (
		common             commonFlags
		config             dispatcher.Config
		cidrs, sourceCIDRs []string
	)
	cmd := &cobra.Command{
		Use:   "dispatcher",
		Short: "Accept events, deliver them, and serve the REST API and the history API",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Retention == 0 || config.MaxPayloadBytes == 0 || config.MaxRequests == 0 {
				return errors.New("--retention, --max-payload-bytes and --max-requests cannot be 0")
			}
			if config.AllowCIDRs, err = parseRanges("--allow-cidr", cidrs); err != nil {
				return err
			}
			if config.AllowSourceCIDRs, err = parseRanges("--allow-source-cidr", sourceCIDRs); err != nil {
				return err
			}
			cluster, err := common.cluster()
			if err != nil {
				return err
			}
			config.Database = cmp.Or(database(config.Database), "entrega.db")
			config.SMTPURL = cmp.Or(config.SMTPURL, os.Getenv(smtpVariable))
			config.OIDCClientSecret = os.Getenv(oidcSecretVariable)
			config.Namespaces = cluster.namespaces
			config.MetricsBindAddress = common.metricsAddress
			config.HealthProbeBindAddress = common.probeAddress
			config.EndpointDefaultsFile = common.endpointDefaults
			config.Logger = common.logger()
			ballast, err := paceCollector(56 << 20)
			if err != nil {
				return err
			}
			defer runtime.KeepAlive(ballast)
			return dispatcher.Run(cmd.Context(), cluster.config, config)
		},
	}
	common.register(cmd, dispatcherMetricsAddress, dispatcherProbeAddress)
	flags := cmd.Flags()
	flags.StringVar(&config.Database, "database", "", strings.TrimSuffix(databaseUsage, ")")+", then entrega.db)")
	flags.StringVar(&config.EncryptionKeys, "encryption-keys", "",
		"encrypt the store with the keys in this `directory`, each a file of 32 bytes in base64; the name that sorts last encrypts")
	flags.StringVar(&config.APIBindAddress, "api-bind-address", ":8080", "`address` of the REST API; 0 turns it off")
	flags.StringVar(&config.APICertDir, "api-cert-dir", "", "`directory` of the REST API's tls.crt and tls.key, which are reloaded; without it REST is plain HTTP")
	flags.StringVar(&config.PublicURL, "public-url", "", "`URL` at which customers reach the REST API; portal links begin with it")
	flags.StringSliceVar(&config.AllowOrigins, "allow-origin", nil, "let this `origin` frame the portal, and call REST from a browser with a tenant's token; repeatable")
	flags.StringVar(&config.PortalSignInURL, "portal-sign-in-url", "", "`URL` of your product's page that sends a signed-in customer to the portal; offered where the portal has no session")
	flags.StringVar(&config.PortalThemeFile, "portal-theme", "", "YAML `file` with the portal's name, logo and color")
	registerSignInFlags(flags, &config)
	flags.StringVar(&config.SMTPURL, "smtp-url", "", "mail tenants' contacts through the server at this smtp:// or smtps:// `URL` (default $"+smtpVariable+")")
	flags.StringVar(&config.MailFrom, "mail-from", "", "`address` that mail comes from, with or without a name")
	flags.StringVar(&config.MailLink, "mail-link", "", "`URL` in each mail, at which a customer manages its endpoints")
	flags.StringVar(&config.HistoryBindAddress, "history-bind-address", ":10250", "`address` of the history API; 0 turns it off")
	flags.StringVar(&config.HistoryCertDir, "history-cert-dir", "", "`directory` of the history API's tls.crt and tls.key; without it that API is off")
	flags.StringVar(&config.PprofBindAddress, "pprof-bind-address", "0", "`address` of /debug/pprof; 0 turns it off")
	flags.BoolVar(&config.AllowHTTP, "allow-http", false, "deliver to http:// URLs too")
	flags.StringSliceVar(&cidrs, "allow-cidr", nil, "deliver to this private `range` or address too; repeatable")
	flags.BoolVar(&config.AllowForTenants, "allow-for-tenants", false, "extend --allow-http and --allow-cidr to endpoints that have a tenant")
	flags.StringSliceVar(&config.AllowSchemes, "allow-scheme", nil,
		"deliver to brokers' URLs with this `scheme` too: "+strings.Join(brokerurl.Schemes(brokerurl.Destination), ", ")+"; repeatable")
	flags.StringSliceVar(&sourceCIDRs, "allow-source-cidr", nil, "let sources, and nothing else, read from this private `range` or address; repeatable")
	flags.StringVar(&config.EgressProxy, "egress-proxy", "", "deliver through the HTTP proxy at this `URL`")
	flags.StringVar(&config.HeaderPrefix, "header-prefix", dispatcher.DefaultHeaderPrefix, "`prefix` of the delivery headers")
	flags.DurationVar(&config.Retention, "retention", dispatcher.DefaultRetention, "how long history is kept, in hours or smaller units")
	flags.IntVar(&config.MaxPayloadBytes, "max-payload-bytes", dispatcher.DefaultMaxPayloadBytes, "largest payload that is accepted")
	flags.IntVar(&config.MaxRequests, "max-requests", dispatcher.DefaultMaxRequests, "most requests that this replica has in flight")
	return cmd
}

func registerSignInFlags(flags *pflag.FlagSet, config *dispatcher.Config) {
	flags.StringVar(&config.OIDCIssuer, "oidc-issuer", "", "let the team sign in to the console at the OpenID provider with this `URL`; needs --public-url")
	flags.StringVar(&config.OIDCClientID, "oidc-client-id", "", "the console's client `id` at that provider; its secret, if it has one, is in $"+oidcSecretVariable)
	flags.StringVar(&config.OIDCCAFile, "oidc-ca-file", "", "PEM `file` of the authorities that sign the provider's certificate, in place of the system's")
	flags.StringSliceVar(&config.OIDCScopes, "oidc-scopes", []string{"email", "profile"}, "`scopes` to ask the provider for, beside openid")
	flags.StringVar(&config.OIDCUsernameClaim, "oidc-username-claim", "sub", "`claim` that holds the user's name")
	flags.StringVar(&config.OIDCUsernamePrefix, "oidc-username-prefix", "", "`prefix` of users' names, or - for none; by default the issuer and #, except for the claim email")
	flags.StringVar(&config.OIDCGroupsClaim, "oidc-groups-claim", "", "`claim` that holds the user's groups; without it, users have none")
	flags.StringVar(&config.OIDCGroupsPrefix, "oidc-groups-prefix", "", "`prefix` of groups' names")
	flags.StringArrayVar(&config.OIDCRequiredClaims, "oidc-required-claim", nil, "refuse a user whose ID token lacks this `name=value`; repeatable")
}

func parseRanges(flag string, texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, notAddress := netip.ParseAddr(text); notAddress == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q is neither a range such as 10.0.0.0/8 nor an address", flag, text)
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}
