package dispatcher

import (
	"errors"
	"net/http"
	"net/url"

	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube"
	"github.com/entrega-dev/entrega/dispatcher/internal/scheduler"
	"github.com/entrega-dev/entrega/dispatcher/internal/sender"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/internal/version"
	"github.com/entrega-dev/entrega/internal/webhooksettings"
)

// sending wires the parts that make attempts.
type sending struct {
	config    *Config
	telemetry *telemetry.Telemetry
	guard     egress.Guard
	sender    *sender.Sender
	// These are nil until connect.
	endpoints *directory.Directory
	lanes     *scheduler.Scheduler
}

func newSending(config *Config, settings *webhooksettings.Index, t *telemetry.Telemetry) (*sending, error) {
	opts, err := config.senderOptions()
	if err != nil {
		return nil, err
	}
	opts.Clock = clock.RealClock{}
	opts.OfNamespace = func(namespace string) (string, http.Header) {
		own := settings.Of(namespace)
		return own.HeaderPrefix, own.Headers
	}
	s := &sending{config: config, telemetry: t, guard: opts.Egress.Guard}
	s.sender, err = sender.New(opts)
	return s, err
}

// connect must precede the watch's and the store's start.
func (s *sending) connect(st *store.Store, view *kube.View) {
	s.endpoints = view.Directory
	s.lanes = scheduler.New(scheduler.Options{
		Store: st.Queue, Endpoint: view.Endpoint, Send: s.telemetry.Attempts(s.sender.Send),
		Clock: clock.RealClock{}, Logger: s.config.Logger, MaxRequests: s.config.MaxRequests, Grace: grace,
		ReserveDecoding: view.Directory.ReserveDecoding, Waited: s.telemetry.Waited,
		MaxPayloadBytes: s.config.MaxPayloadBytes, Transformed: s.telemetry.Transformed,
	})
}

func (s *sending) endpointChanged(id string) {
	if s.endpoints.ByID(id) == nil {
		s.sender.Forget(id)
	}
	s.lanes.EndpointChanged(id)
}

func (c *Config) senderOptions() (sender.Options, error) {
	opts := sender.Options{
		Egress: egress.Options{Guard: egress.Guard{
			AllowHTTP: c.AllowHTTP, AllowCIDRs: c.AllowCIDRs, AllowForTenants: c.AllowForTenants, AllowSchemes: c.AllowSchemes,
		}},
		HeaderPrefix: c.HeaderPrefix, UserAgent: "Entrega/" + version.String(),
	}
	if c.EgressProxy == "" {
		return opts, nil
	}
	// The error does not quote the URL, which may hold a password.
	var err error
	if opts.Egress.Proxy, err = url.Parse(c.EgressProxy); err != nil || opts.Egress.Proxy.Hostname() == "" || opts.Egress.Proxy.Scheme != "http" && opts.Egress.Proxy.Scheme != "https" {
		return opts, errors.New("--egress-proxy: must be a URL such as http://proxy.internal:3128")
	}
	return opts, nil
}
