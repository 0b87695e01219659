package console

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
)

// probeTimeout is how long the public address gets to show that it can be reached from here.
const probeTimeout = 3 * time.Second

type command struct {
	conn            *cli.Connection
	streams         *cli.Streams
	clock           clock.Clock
	port            uint16
	forward, noOpen bool
}

// Command returns the command console.
func Command(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &command{conn: conn, streams: streams, clock: clk}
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
		Args: cli.Takes(0, 0),
		RunE: c.conn.Online(func(ctx context.Context, _ []string) error { return c.console(ctx) }),
	}
	cmd.Flags().BoolVar(&c.noOpen, "no-open", false, "Print the link, and start no browser")
	cmd.Flags().BoolVar(&c.forward, "forward", false, "Forward a port even if there is a public address")
	cmd.Flags().Uint16Var(&c.port, "port", 0, "Forward this local port (default a free one)")
	return cmd
}

func (c *command) console(ctx context.Context) error {
	issued, err := c.conn.Client.History().ConsoleToken(ctx)
	if err != nil {
		return err
	}
	if !c.forward && c.port == 0 && answers(ctx, issued.PortalURL) {
		if err := c.printConsoleLink(issued); err != nil || c.noOpen {
			return err
		}
		c.openBrowser(ctx, issued.PortalURL)
		return nil
	}

	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(c.port))))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer listener.Close()
	issued.PortalURL = "http://" + listener.Addr().String() + PagePath + "#token=" + url.QueryEscape(issued.Token)
	if err := c.printConsoleLink(issued); err != nil {
		return err
	}
	c.streams.Log.Textf("Forwarding through the Kubernetes API. Ctrl-C stops.")
	var opening sync.WaitGroup
	defer opening.Wait()
	if !c.noOpen {
		opening.Go(func() { c.openBrowser(ctx, issued.PortalURL) })
	}
	return c.serve(ctx, listener, issued.Token)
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

func (c *command) printConsoleLink(issued historyv1.ConsoleTokenStatus) error {
	return c.streams.Show(issued, func() {
		c.streams.Log.Textf("The console of %s, with the scopes %s, until %s:",
			c.conn.Where(), strings.Join(issued.Scopes, ", "), issued.ExpiresAt.Local().Format("15:04"))
		c.streams.Out.Line(issued.PortalURL)
	})
}

func (c *command) openBrowser(ctx context.Context, link string) {
	if err := openLink(ctx, c.clock, link); err != nil {
		c.streams.Warnf("no browser started (%s); open the link yourself", err)
	}
}

// serve forwards the listener's requests to the dispatcher until Ctrl-C.
func (c *command) serve(ctx context.Context, listener net.Listener, token string) error {
	throttle := rate.Sometimes{Interval: 10 * time.Second}
	relay := func(req *http.Request, token string) (*http.Response, error) {
		resp, err := c.conn.Client.REST().Relay(req, token)
		if err != nil && req.Context().Err() == nil {
			throttle.Do(func() { c.streams.Warnf("%s", err) })
		}
		return resp, err
	}
	server := &http.Server{Handler: NewForwarder(relay, token), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// openTimeout is how long a browser gets to read the file that leads it to the console.
const openTimeout = 10 * time.Second

// openLink shows a link in the user's browser. Other users can read a program's arguments, so the browser gets
// a private file that leads to the link. It returns when it has removed that again.
func openLink(ctx context.Context, clk clock.Clock, link string) error {
	dir, err := os.MkdirTemp("", "entrega-console-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "console.html")
	page := fmt.Sprintf(`<!doctype html><title>Entrega</title><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		return err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")}
	command := browserCommand()
	browser := exec.Command(command[0], append(command[1:], address.String())...)
	if err := browser.Start(); err != nil {
		return err
	}
	// The program is either the browser, which stays, or one that hands the file over and exits.
	failed := make(chan error, 1)
	go func() {
		if err := browser.Wait(); err != nil {
			failed <- fmt.Errorf("%s: %w", command[0], err)
		}
	}()
	select {
	case err = <-failed:
	case <-ctx.Done():
	case <-clk.After(openTimeout):
	}
	return err
}

func browserCommand() []string {
	system := map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}[runtime.GOOS]
	return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("BROWSER")), system, "xdg-open"))
}
