// Package history has the commands that make or change deliveries (publish, redeliver, recover, retry, cancel and dismiss)
// and those that read what has happened (tail, search, request, usage and audit).
package history

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/timestamp"
)

// Commands returns the package's commands.
func Commands(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) []*cobra.Command {
	return []*cobra.Command{
		newPublishCommand(conn, streams, clk), newRedeliverCommand(conn, streams, clk), newRecoverCommand(conn, streams, clk),
		newRetryCommand(conn, streams, clk), newCancelCommand(conn, streams, clk), newDismissCommand(conn, streams),
		newTailCommand(conn, streams, clk), newSearchCommand(conn, streams, clk), newUsageCommand(conn, streams, clk), newAuditCommand(conn, streams, clk),
		newRequestCommand(conn, streams),
	}
}

const timeHelp = `A time is a duration ago (90m, 24h, 7d), a local date with or without a time of
day (2026-07-27, "2026-07-27 14:00"), or RFC 3339 (2026-07-27T14:00:00Z).`

// period is the flags --since and --until.
type period struct{ since, until timeFlag }

// newPeriod returns a period whose flags read a time without a zone in the zone of now.
func newPeriod(now func() time.Time) period { return period{timeFlag{now: now}, timeFlag{now: now}} }

func (p *period) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&p.since, "since", "The start of the period")
	cmd.Flags().Var(&p.until, "until", "The end of the period, exclusive (default now)")
}

// checkOrder refuses a period that ends before it begins.
func (p period) checkOrder() error {
	if !p.until.IsZero() && !p.until.After(p.since.Time) {
		return fmt.Errorf("--until (%s) must be later than --since (%s)", &p.until, &p.since)
	}
	return nil
}

// filter joins the period with --tenant and an endpoint, which may be empty.
func (p period) filter(ctx context.Context, finder *cli.Finder, endpoint string) (f cluster.Filter, err error) {
	if err := p.checkOrder(); err != nil {
		return f, err
	}
	f = cluster.Filter{Tenant: string(finder.Tenant), Since: p.since.Time, Until: p.until.Time}
	f.EndpointID, err = finder.EndpointID(ctx, endpoint)
	return f, err
}

var errNegativeLimit = errors.New("--limit must be 0, for no limit, or more")

// endpointLabels returns what people call each endpoint. One that was deleted keeps its id.
func endpointLabels(ctx context.Context, api cluster.REST, ids []string) (map[string]string, error) {
	labels := map[string]string{"": "-"}
	var distinct []string
	for _, id := range ids {
		if labels[id] == "" {
			labels[id], distinct = id, append(distinct, id)
		}
	}
	var mu sync.Mutex
	return labels, cli.InParallel(ctx, len(distinct), func(ctx context.Context, i int) error {
		label, err := api.EndpointLabel(ctx, distinct[i])
		if cluster.Missing(err) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		labels[distinct[i]] = label
		return err
	})
}

// timeFlag is a flag that takes a point in time, or how long ago it was.
type timeFlag struct {
	time.Time
	now func() time.Time
	// text is what was given, and relative is true if that is a duration ago.
	text     string
	relative bool
}

func (*timeFlag) Type() string { return "time" }

func (m *timeFlag) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *timeFlag) Set(text string) (err error) {
	m.Time, err = parseTime(text, m.now())
	_, m.relative = parseAgo(text)
	m.text = text
	return err
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// parseTime reads a point in time or a duration ago. A time without a zone is in the zone of now.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if at, ok := timestamp.Parse(text); ok {
		return at, nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return timestamp.StartOfDay(date.Year(), date.Month(), date.Day(), now.Location()), nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago), nil
	}
	return time.Time{}, errors.New("use a duration (90m, 24h, 7d), a date (2026-07-27) or a time (2026-07-27T14:00:00Z)")
}

func parseAgo(text string) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1]) // The pattern allows only digits.
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago >= 0
}

// page is a list that --limit may have cut short.
type page[T any] struct {
	cli.List[T]
	HasMore bool `json:"hasMore"`
}

func noteLimit(log *display.Printer, more bool) {
	if more {
		log.Textf("There may be older ones. Raise --limit, or narrow the period.")
	}
}
