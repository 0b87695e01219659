package plugin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/console"
)

// probeTimeout is how long the public address gets to show that it can be reached from here.
const probeTimeout = 3 * time.Second

type consoleOptions struct {
	port            uint16
	forward, noOpen bool
}

func newConsoleCommand(s *session) *cobra.Command {
	var opts consoleOptions
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Open the namespace's console in a browser",
		Long: `Open the console: endpoints, events, usage and tenants for the whole namespace.
The link works for an hour, and allows what your RBAC does.

If the dispatcher has no --public-url that answers from here, the command
forwards a local port through the Kubernetes API until Ctrl-C.`,
		Example: `  kubectl entrega console -n shop

  # Over SSH: print the link, and use a port that you have tunnelled
  kubectl entrega console --no-open --port 8090`,
		Args: takes(0, 0),
		RunE: s.online(func(ctx context.Context, _ []string) error { return s.console(ctx, opts) }),
	}
	cmd.Flags().BoolVar(&opts.noOpen, "no-open", false, "Print the link, and start no browser")
	cmd.Flags().BoolVar(&opts.forward, "forward", false, "Forward a port even if there is a public address")
	cmd.Flags().Uint16Var(&opts.port, "port", 0, "Forward this local port (default a free one)")
	return cmd
}

func (s *session) console(ctx context.Context, opts consoleOptions) error {
	issued, err := s.client.ConsoleToken(ctx)
	if err != nil {
		return err
	}
	if !opts.forward && opts.port == 0 && answers(ctx, issued.PortalURL) {
		if err := s.printConsoleLink(issued); err != nil || opts.noOpen {
			return err
		}
		s.openBrowser(ctx, issued.PortalURL)
		return nil
	}

	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(opts.port))))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer listener.Close()
	issued.PortalURL = "http://" + listener.Addr().String() + console.PagePath + "#token=" + url.QueryEscape(issued.Token)
	if err := s.printConsoleLink(issued); err != nil {
		return err
	}
	s.log.Textf("Forwarding through the Kubernetes API. Ctrl-C stops.")
	var opening sync.WaitGroup
	defer opening.Wait()
	if !opts.noOpen {
		opening.Go(func() { s.openBrowser(ctx, issued.PortalURL) })
	}
	return s.forward(ctx, listener, issued.Token)
}

// answers reports whether a link leads to a page. The token is in its fragment, which is not sent.
func answers(ctx context.Context, link string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return false
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func (s *session) printConsoleLink(issued historyv1.ConsoleTokenStatus) error {
	return s.show(issued, func() {
		s.log.Textf("The console of %s, with the scopes %s, until %s:",
			s.where(), strings.Join(issued.Scopes, ", "), issued.ExpiresAt.Local().Format("15:04"))
		s.out.Line(issued.PortalURL)
	})
}

func (s *session) openBrowser(ctx context.Context, link string) {
	if err := console.Open(ctx, link); err != nil {
		s.warnf("no browser started (%s); open the link yourself", err)
	}
}

// forward serves until Ctrl-C.
func (s *session) forward(ctx context.Context, listener net.Listener, token string) error {
	throttle := rate.Sometimes{Interval: 10 * time.Second}
	relay := func(req *http.Request, token string) (*http.Response, error) {
		resp, err := s.client.Relay(req, token)
		if err != nil && req.Context().Err() == nil {
			throttle.Do(func() { s.warnf("%s", err) })
		}
		return resp, err
	}
	server := &http.Server{Handler: console.NewForwarder(relay, token), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
