// Command bench measures bin/entrega on a real API server and real databases, beside a relay that
// stores nothing. It dials loopback only. docs/performance.md explains each row.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// scenario adds its rows to the report. Each leaves its endpoints and history behind, so the order matters.
type scenario struct {
	name string
	run  func(context.Context, *rig) error
}

var (
	// withFewEndpoints run on each database before withManyEndpoints have filled the cluster.
	withFewEndpoints = []scenario{
		{"plain", plain}, {"latency", latency}, {"filter", filtered}, {"batch", batched},
		{"retention", duringRetention}, {"costly", costlyFilter}, {"history", largeHistory}, {"recover", recovery}, {"replicas", replicas},
	}
	withManyEndpoints = []scenario{{"hanging", hanging}, {"endpoints", manyEndpoints}}
)

type options struct {
	databases, only []string
	events, runs    int
	chart, flags    string
}

func main() {
	opts := options{databases: []string{onSQLite, onPostgres}}
	relayAt := flag.String("relay", "", "serve as the relay on this `address`, forwarding to the first argument")
	flag.IntVar(&opts.events, "events", 60_000, "events in each throughput run")
	flag.IntVar(&opts.runs, "runs", 3, "runs to take each median of")
	flag.StringVar(&opts.chart, "chart", "docs/performance.svg", "`file` for the chart of a complete run")
	flag.StringVar(&opts.flags, "dispatcher-flags", "", "extra `flags` for the dispatcher, such as --pprof-bind-address")
	flag.Func("databases", "comma-separated `list` of sqlite and postgres (default both)", listOf(&opts.databases, opts.databases))
	var names []string
	for _, s := range slices.Concat(withFewEndpoints, withManyEndpoints) {
		names = append(names, s.name)
	}
	flag.Func("only", "comma-separated `list` of "+strings.Join(names, ", ")+" (default all)", listOf(&opts.only, names))
	flag.Parse()

	if *relayAt != "" {
		log.Fatal(serveRelay(*relayAt, flag.Arg(0)))
	}
	if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func listOf(list *[]string, allowed []string) func(string) error {
	return func(text string) error {
		*list = strings.Split(text, ",")
		for _, name := range *list {
			if !slices.Contains(allowed, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(allowed, ", "))
			}
		}
		return nil
	}
}

func run(opts options) (err error) {
	if opts.events < 1 || opts.runs < 1 {
		return errors.New("-events and -runs must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r, err := newRig(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.report.print(os.Stdout, opts.databases), r.close()) }()

	type step struct {
		database  string
		scenarios []scenario
	}
	var steps []step
	for _, database := range opts.databases {
		steps = append(steps, step{database, withFewEndpoints})
	}
	for i := range withManyEndpoints {
		for _, database := range opts.databases {
			steps = append(steps, step{database, withManyEndpoints[i : i+1]})
		}
	}
	for _, step := range steps {
		scenarios := slices.DeleteFunc(slices.Clone(step.scenarios), func(s scenario) bool {
			return opts.only != nil && !slices.Contains(opts.only, s.name)
		})
		for i, s := range scenarios {
			log.Printf("%s on %s", s.name, step.database)
			if i == 0 {
				err = r.useEmpty(ctx, step.database)
			}
			if err == nil {
				err = s.run(ctx, r)
			}
			if err != nil {
				return fmt.Errorf("%s on %s: %w\n%s", s.name, step.database, err, r.Logs())
			}
		}
	}
	if opts.only != nil || len(opts.databases) < 2 {
		return nil
	}
	return os.WriteFile(opts.chart, r.report.chart(), 0o644)
}
