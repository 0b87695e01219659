package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"
)

// busyOfMost is how many endpoints get events in the part customers/most.
const busyOfMost = 10_000

// manyCustomers compares the everyday load in its own namespace with the same in one of -endpoints endpoints.
func manyCustomers(ctx context.Context, r *rig) error {
	count := r.scaled(r.opts.endpoints)
	row := grouped(count) + " endpoints: "
	if err := r.addCustomers(ctx, count, row); err != nil {
		return err
	}
	l := r.everydayLoad(2 * shortRun)
	if err := r.install.serveOnly(ctx, r.install.namespace, r.api); err != nil {
		return err
	}
	few, err := r.shareOfRelay(ctx, l, r.api)
	if err != nil {
		return err
	}

	if err := r.serveCustomers(ctx, row); err != nil {
		return err
	}
	someBusy, err := r.shareOfRelay(ctx, l, r.customers.api)
	if err != nil {
		return err
	}
	r.report.note(row+"everyday throughput, against 200", "%.2f", someBusy/few)
	if err := r.notePeakMemory(grouped(count) + " endpoints"); err != nil {
		return err
	}

	// A round takes about as long as an idle lane lasts, so a second would be no different.
	l.events, l.route = count, acrossTenants(orderField, count)
	allBusy, err := r.shareOfRelay(ctx, l, r.customers.api)
	if err != nil {
		return err
	}
	r.report.note(row+"the same with every one of them busy", "%.2f", allBusy/few)
	if err := r.notePeakMemory(grouped(count) + " busy endpoints"); err != nil {
		return err
	}
	return r.noteRestart(ctx, row)
}

// mostCustomers shows that -most-endpoints endpoints fit the memory limits, from a start on a new store to a restart.
func mostCustomers(ctx context.Context, r *rig) error {
	count, busy := r.scaled(r.opts.mostEndpoints), r.scaled(min(busyOfMost, r.opts.mostEndpoints))
	row := grouped(count) + " endpoints: "
	if err := r.addCustomers(ctx, count, row); err != nil {
		return err
	}
	if err := r.serveCustomers(ctx, row); err != nil {
		return err
	}
	// The first round opens their lanes.
	l := r.everydayLoad(busyOfMost)
	l.route = acrossTenants(orderField, busy)
	if _, err := r.publisher.measure(ctx, l, r.customers.api); err != nil {
		return err
	}
	l.events *= 2
	share, err := r.shareOfRelay(ctx, l, r.customers.api)
	if err != nil {
		return err
	}
	r.report.note(row+"share of the relay with "+grouped(busy)+" busy", "%.2f", share)
	if err := r.notePeakMemory(grouped(count) + " endpoints with " + grouped(busy) + " busy"); err != nil {
		return err
	}
	return r.noteRestart(ctx, row)
}

func (r *rig) serveCustomers(ctx context.Context, row string) error {
	began := time.Now()
	err := r.install.serveOnly(ctx, r.customers.namespace, r.customers.api)
	if err == nil {
		r.report.note(row+"from a start on a new store to rest", "%.0f s", time.Since(began).Seconds())
	}
	return err
}

func (r *rig) shareOfRelay(ctx context.Context, l load, api caller) (float64, error) {
	base := l
	base.events = min(l.events, r.scaled(2*shortRun))
	results, err := r.publisher.alternate(ctx, contender{"relay", base, []caller{r.receivers.tlsRelay}}, contender{"Entrega", l, []caller{api}})
	if err != nil {
		return 0, err
	}
	return share(results[1], results[0]), nil
}

// noteRestart times a new dispatcher, from the start of its process to the arrival of an event that it has accepted.
func (r *rig) noteRestart(ctx context.Context, row string) error {
	var seconds, apiServerSeconds []float64
	for range r.opts.runs {
		// A stop's work is no part of the restart's.
		stopErr := r.install.stopDispatchers()
		before, err := r.install.apiServerSeconds(ctx)
		if err := errors.Join(stopErr, err, r.install.launch(r.install.program, 1, "--namespaces="+r.customers.namespace)); err != nil {
			return err
		}
		began := time.Now()
		if err := poll(ctx, 50*time.Millisecond, 5*time.Minute, func() error {
			_, err := r.publisher.measure(ctx, load{events: 1, clients: 1, route: to(orderField, tenantName(r.customers.count-1))}, r.customers.api)
			return err
		}); err != nil {
			return err
		}
		seconds = append(seconds, time.Since(began).Seconds())
		ticks, ticksErr := r.install.cpuTicks()
		after, err := r.install.apiServerSeconds(ctx)
		if err := errors.Join(ticksErr, err, awaitRest(ctx, r.install.first().PID())); err != nil {
			return err
		}
		apiServerSeconds = append(apiServerSeconds, after-before)
		log.Printf("    %.1f s, with %.1f s of the dispatcher's CPU", seconds[len(seconds)-1], float64(ticks)/100)
	}
	r.report.note(row+"from a restart to the first delivery", "%.1f s", median(seconds))
	r.report.note(row+"kube-apiserver's CPU time in that", "%.1f s", median(apiServerSeconds))
	return r.notePeakMemory("a restart with " + grouped(r.customers.count) + " endpoints")
}

// apiServerSeconds is the CPU time that kube-apiserver has used.
func (in *installation) apiServerSeconds(ctx context.Context) (float64, error) {
	metrics, err := in.sys.Kubectl(ctx, "get", "--raw", "/metrics")
	if err != nil {
		return 0, err
	}
	return metric(metrics, "process_cpu_seconds_total")
}

// addCustomers brings them up to count, and reports what they cost the operator and the control plane. Every
// database and size uses the same ones.
func (r *rig) addCustomers(ctx context.Context, count int, row string) (err error) {
	switch {
	case r.customers == nil:
		if r.withoutCustomers, err = r.install.controlPlaneUse(ctx); err != nil {
			return err
		}
		r.customers, err = r.seedCustomers(ctx, count, r.receivers.tlsURL)
	case r.customers.count < count:
		err = r.growCustomers(ctx, r.customers, count)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	began := time.Now()
	if err := r.resumeOperator(ctx, count); err != nil {
		return err
	}
	log.Printf("  the operator has seen them in %.0f s", time.Since(began).Seconds())
	peak, peakErr := processMemory(r.install.sys.Operator.PID(), "VmHWM")
	after, err := r.install.controlPlaneUse(ctx)
	if err := errors.Join(peakErr, err); err != nil {
		return err
	}
	version, err := caller{URL: r.install.sys.EtcdURL()}.Read(ctx, http.MethodGet, "/version", nil)
	if err != nil {
		return err
	}
	var etcd struct{ EtcdServer string }
	if err := json.Unmarshal(version, &etcd); err != nil {
		return err
	}
	// Before 3.4.31 and 3.5.13, it makes kube-apiserver several times slower to list.
	r.report.note("etcd", "%s", etcd.EtcdServer)
	before := r.withoutCustomers
	r.report.note(row+"the operator's peak memory", "%d MiB", peak>>10)
	r.report.note(row+"added to etcd's database", "%.0f MiB", (after.etcdDisk-before.etcdDisk)/(1<<20))
	r.report.note(row+"added to etcd's memory", "%.0f MiB", (after.etcdMemory-before.etcdMemory)/(1<<20))
	r.report.note(row+"added to kube-apiserver's memory", "%.0f MiB", (after.apiServerMemory-before.apiServerMemory)/(1<<20))
	return nil
}
