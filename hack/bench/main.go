// Command bench measures bin/entrega on a real API server and real databases, beside a relay that
// stores nothing. It dials loopback only. README.md explains each part.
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
	"syscall"
	"time"
)

// part adds its rows to the report, for the rig's current database.
type part struct {
	name string
	run  func(context.Context, *rig) error
}

// neighbours selects every part whose name begins with it.
const neighbours = "neighbours"

// stages run in order, each on one database and then on the other. Endpoints stay once they are
// made, so the parts that need thousands come last.
var stages = [][]part{
	{{"idle", idleMemory}, {"everyday", everyday}, {"baseline", againstBaseline}},
	{{"plain", plain}, {"latency", latency}, {"variants", variants}, {"distance", distance}, {"replicas", replicas}, {"recover", recovery}},
	{{"distance/failures", distantFailures}, {"distance/namespaces", distantNamespacesAgainstOne}},
	{{"outage", shortOutage}, {"flaky", flakyReceiver}},
	{
		{"neighbours/readers", slowReaders(24)}, {"neighbours/readers-x10", slowReaders(240)},
		{"neighbours/uploads", slowUploads(3)}, {"neighbours/uploads-x10", slowUploads(30)},
		{"neighbours/reused-keys", reusedKeys}, {"neighbours/keyed-batch", keyedBatch},
		{"neighbours/filters", manyFilters}, {"neighbours/costly", costlyFilter},
		{"neighbours/flood", flood}, {"neighbours/large-hanging", largeHanging},
	},
	// These share one store, which the last of them empties.
	{{"migration", migration}, {"lists", lists}, {"neighbours/lists", listFailures}, {"stored", stored}, {"retention", retention}},
	{{"lookups", lookups}, {"search", searchPayloads}, {"typed", typedEvents}, {"sources", sources}, {"kafka-backlog", kafkaBacklog}, {"shaping", shaping}},
	{{"encryption", encryption}},
	{{"neighbours/sockets", sockets}, {"creates", createRate}, {"neighbours/creates", creates}, {"neighbours/expressions", costlyExpressions}},
	{{"neighbours/shared-secret", renewSharedSecret}},
	{{"neighbours/fan-out", fanOut}, {"neighbours/hanging", hanging}},
	{{"neighbours/failures", failures}, {"neighbours/outage", massOutage}},
	{{"internet", internetLoad("Internet", answers)}, {"internet/failures", internetLoad("Internet with 5% refused", failsATwentieth)}},
	{{"tenant-retention", tenantRetention}},
	{{"endpoints", manyEndpoints}},
	{{"routes", routes}},
	{{"quiet-servers", quietServers}},
	{{"customers", enforced(manyCustomers)}},
	{{"customers/most", enforced(mostCustomers)}},
}

type options struct {
	databases, only, skip []string
	runs, rate, endpoints int
	mostEndpoints         int
	scale                 float64
	window, idle          time.Duration
	programs, release     string
	baseline              string
	chart, profile, flags string
}

func main() {
	log.SetFlags(log.Ltime)
	opts := options{databases: []string{onSQLite, onPostgres}}
	names := []string{neighbours}
	for _, p := range slices.Concat(stages...) {
		names = append(names, p.name)
	}
	flag.Func("only", "comma-separated `list` of "+strings.Join(names, ", ")+" (default all)", listOf(&opts.only, names))
	flag.Func("skip", "comma-separated `list` of parts to leave out", listOf(&opts.skip, names))
	flag.Func("databases", "comma-separated `list` of sqlite and postgres (default both)", listOf(&opts.databases, opts.databases))
	flag.IntVar(&opts.runs, "runs", 3, "runs to take each median of")
	flag.IntVar(&opts.rate, "rate", 1000, "events a second in the open-loop run")
	flag.IntVar(&opts.endpoints, "endpoints", 50_000, "endpoints in the part customers")
	flag.IntVar(&opts.mostEndpoints, "most-endpoints", 150_000, "endpoints in the part customers/most")
	flag.Float64Var(&opts.scale, "scale", 1, "`factor` for the numbers of events, endpoints and clients")
	flag.DurationVar(&opts.window, "window", 4*time.Second, "length of a neighbours run; the other timed runs follow it")
	flag.DurationVar(&opts.idle, "idle", 0, "how long the bystanders idle beside hanging endpoints (default: they have never sent)")
	flag.StringVar(&opts.programs, "programs", "", "`directory` of the entrega to measure (default bin)")
	flag.StringVar(&opts.release, "release", "", "`directory` of the earlier entrega that writes the store to migrate")
	flag.StringVar(&opts.baseline, "baseline", "", "`path` of the entrega that the part baseline compares with")
	flag.StringVar(&opts.profile, "profile", "", "`directory` for the dispatcher's CPU and heap profiles of each part")
	flag.StringVar(&opts.chart, "chart", "docs/performance.svg", "`file` for the chart of a complete run")
	flag.StringVar(&opts.flags, "dispatcher-flags", "", "extra `flags` for the dispatchers")
	role := flag.String("role", "", "used by bench itself, to run the relay, the delay proxy or the bystanders")
	flag.Parse()

	var err error
	switch *role {
	case "":
		err = run(opts)
	case "relay":
		err = serveRelay(flag.Arg(0), clients, func([]byte) string { return flag.Arg(1) })
	case "hosts-relay":
		err = serveRelay(flag.Arg(0), hostsRelayRequests, func(event []byte) string { return hostURL(tenantOf(event), flag.Arg(1)) })
	case "delay":
		err = serveDelay(flag.Arg(0), flag.Arg(1), flag.Arg(2))
	case "bystanders":
		err = serveBystanders(flag.Arg(0))
	default:
		err = fmt.Errorf("-role: %q is not relay, hosts-relay, delay or bystanders", *role)
	}
	if err != nil {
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

func (o *options) selects(name string) bool {
	group, _, _ := strings.Cut(name, "/")
	in := func(list []string) bool { return slices.Contains(list, name) || slices.Contains(list, group) }
	return (o.only == nil || in(o.only)) && !in(o.skip)
}

func run(opts options) (err error) {
	if opts.runs < 1 || opts.rate < 1 || opts.endpoints < everydayTenants || opts.mostEndpoints < opts.endpoints || opts.scale <= 0 || opts.window <= 0 {
		return errors.New("-runs, -rate, -scale and -window must be positive, -endpoints at least 200, and -most-endpoints no fewer")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &rig{opts: opts, topRate: map[string]float64{}, internets: map[int]*internet{}}
	defer func() { err = errors.Join(err, r.report.print(os.Stdout), r.work.close()) }()
	if err := r.start(ctx); err != nil {
		return err
	}

	var failed []string
	for _, stage := range stages {
		for _, database := range opts.databases {
			r.install.database, r.report.database = database, database
			for _, p := range stage {
				if !opts.selects(p.name) || ctx.Err() != nil {
					continue
				}
				log.Printf("%s on %s", p.name, database)
				stopProfile := r.install.profile(ctx, p.name)
				if err := errors.Join(p.run(ctx, r), stopProfile()); err != nil {
					log.Printf("FAILED: %s on %s: %v\n%s", p.name, database, err, r.install.first().Tail())
					failed = append(failed, p.name+" on "+database)
				}
			}
		}
	}
	if failed != nil {
		err = fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	if ctx.Err() == nil && opts.only == nil && opts.skip == nil && len(opts.databases) == 2 && opts.scale == 1 && opts.programs == "" {
		err = errors.Join(err, os.WriteFile(opts.chart, r.report.chart(), 0o644))
	}
	return errors.Join(err, ctx.Err())
}
