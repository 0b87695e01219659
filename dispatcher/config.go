// Package dispatcher is the program that accepts events, sends them, and serves the REST API and the
// history API. It holds configuration and wiring only.
package dispatcher

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

// What a zero field of Config stands for.
const (
	DefaultHeaderPrefix    = "X-Joinotify"
	DefaultRetention       = 720 * time.Hour
	DefaultMaxPayloadBytes = 1 << 20
	DefaultMaxRequests     = 2048
)

// payloadCeiling keeps the largest payload well inside the memory that queues and lanes share.
const payloadCeiling = 16 << 20

// Config has a field for each flag of "entrega dispatcher". Only Database is required.
type Config struct {
	// Database is a SQLite path or a postgres:// URL.
	Database string
	// EncryptionKeys is a directory of key files, which are read again when they change. Without it the store is plain.
	EncryptionKeys string
	// Namespaces limits the dispatcher to these. Replicas that share a database need the same list.
	Namespaces []string
	// A listener is off when its address is empty or "0".
	APIBindAddress, HistoryBindAddress, MetricsBindAddress, HealthProbeBindAddress, PprofBindAddress string
	// APICertDir holds tls.crt and tls.key, which are read again when they change. Without it REST is plain HTTP.
	APICertDir string
	// HistoryCertDir holds tls.crt and tls.key, which may appear later. Without it the history API is off.
	HistoryCertDir string

	// PublicURL is where customers reach the REST listener. Portal links begin with it.
	PublicURL string
	// AllowOrigins may frame the portal, and call REST from a browser with a tenant's token.
	AllowOrigins []string
	// PortalSignInURL is the product's page that sends a signed-in customer to the portal. It may be empty.
	PortalSignInURL string
	// PortalThemeFile is the path of the portal's name, logo and color.
	PortalThemeFile string

	// OIDCIssuer and OIDCClientID let the team sign in to the console, and need PublicURL. A public client has no secret.
	OIDCIssuer, OIDCClientID, OIDCClientSecret string
	// OIDCCAFile replaces the system's roots for the provider.
	OIDCCAFile string
	// OIDCScopes are asked for beside openid.
	OIDCScopes []string
	// The claims and prefixes mean what kube-apiserver's flags of the same names do. A required claim is NAME=VALUE.
	OIDCUsernameClaim, OIDCUsernamePrefix, OIDCGroupsClaim, OIDCGroupsPrefix string
	OIDCRequiredClaims                                                       []string

	// SMTPURL turns mail on, and needs MailFrom. MailLink is where a mail sends its reader.
	SMTPURL, MailFrom, MailLink string

	AllowHTTP       bool
	AllowCIDRs      []netip.Prefix
	AllowForTenants bool
	// AllowSchemes are those of the brokers that endpoints may name.
	AllowSchemes []string
	// AllowSourceCIDRs are open to sources, and to nothing else.
	AllowSourceCIDRs []netip.Prefix
	// EgressProxy is the URL of an HTTP proxy.
	EgressProxy string

	HeaderPrefix    string
	Retention       time.Duration
	MaxPayloadBytes int
	// MaxRequests caps this replica's requests in flight.
	MaxRequests int
	// EndpointDefaultsFile is the path of the installation's defaults, which the operator must share.
	EndpointDefaultsFile string
	Logger               logr.Logger
}

// complete applies the defaults. Its errors name flags.
func (c *Config) complete() error {
	c.HeaderPrefix = cmp.Or(c.HeaderPrefix, DefaultHeaderPrefix)
	c.Retention = cmp.Or(c.Retention, DefaultRetention)
	c.MaxPayloadBytes = cmp.Or(c.MaxPayloadBytes, DefaultMaxPayloadBytes)
	c.MaxRequests = cmp.Or(c.MaxRequests, DefaultMaxRequests)
	switch {
	case c.Retention < time.Second:
		return fmt.Errorf("--retention: must be at least 1s, not %s", c.Retention)
	case c.MaxPayloadBytes < 0 || c.MaxPayloadBytes > payloadCeiling:
		return fmt.Errorf("--max-payload-bytes: must be from 1 to %d, not %d", payloadCeiling, c.MaxPayloadBytes)
	case c.MaxRequests < 2:
		return fmt.Errorf("--max-requests: must be at least 2, not %d", c.MaxRequests)
	}
	schemes, known := make([]string, len(c.AllowSchemes)), brokerurl.Schemes(brokerurl.Destination)
	for i, text := range c.AllowSchemes {
		if schemes[i] = strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "://")); !slices.Contains(known, schemes[i]) {
			return fmt.Errorf("--allow-scheme: %q is not one of %s", text, strings.Join(known, ", "))
		}
	}
	c.AllowSchemes = schemes
	return c.completePortal()
}
