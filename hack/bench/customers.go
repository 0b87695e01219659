package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// manyCustomers compares the everyday load in its own namespace with the same in one of -endpoints endpoints.
func manyCustomers(ctx context.Context, r *rig) (err error) {
	count := r.scaled(r.opts.endpoints)
	row := grouped(count) + " endpoints: "
	if r.customers == nil {
		if err := r.addCustomers(ctx, count, row); err != nil {
			return err
		}
	}
	l := r.everydayLoad(2 * shortRun)
	if err := errors.Join(r.newStore(ctx), r.serveOnly(ctx, r.namespace, r.api)); err != nil {
		return err
	}
	few, err := r.shareOfRelay(ctx, l, r.api)
	if err != nil {
		return err
	}

	api := r.customers.api
	if err := errors.Join(r.newStore(ctx), r.serveOnly(ctx, r.customers.namespace, api)); err != nil {
		return err
	}
	someBusy, err := r.shareOfRelay(ctx, l, api)
	if err != nil {
		return err
	}
	r.note(row+"everyday throughput, against 200", "%.2f", someBusy/few)
	if err := r.notePeakMemory(grouped(count) + " endpoints"); err != nil {
		return err
	}

	// Each run reaches every endpoint, and the first opens their lanes.
	l.events, l.route = count, acrossTenants(orderField, count)
	if _, err := r.measure(ctx, l, api); err != nil {
		return err
	}
	allBusy, err := r.shareOfRelay(ctx, l, api)
	if err != nil {
		return err
	}
	r.note(row+"the same with every one of them busy", "%.2f", allBusy/few)
	if err := r.notePeakMemory(grouped(count) + " busy endpoints"); err != nil {
		return err
	}
	return r.noteRestart(ctx, row)
}

func (r *rig) shareOfRelay(ctx context.Context, l load, api caller) (float64, error) {
	base := l
	base.events = min(l.events, r.scaled(2*shortRun))
	results, err := r.alternate(ctx, contender{"relay", base, []caller{r.tlsRelay}}, contender{"Entrega", l, []caller{api}})
	if err != nil {
		return 0, err
	}
	return share(results[1], results[0]), nil
}

// serveOnly starts one dispatcher for a namespace, and waits until it has nothing left to do.
func (r *rig) serveOnly(ctx context.Context, namespace string, api caller) error {
	if err := r.launch(r.program, 1, "--namespaces="+namespace); err != nil {
		return err
	}
	if err := poll(ctx, 100*time.Millisecond, 5*time.Minute, func() error { return api.get(ctx, "/events?limit=1") }); err != nil {
		return err
	}
	return awaitRest(ctx, r.Dispatchers[0].PID())
}

// noteRestart times one new dispatcher, from the start of its process to the arrival of an event.
func (r *rig) noteRestart(ctx context.Context, row string) error {
	if err := r.launch(r.program, 1, "--namespaces="+r.customers.namespace); err != nil {
		return err
	}
	began := time.Now()
	err := poll(ctx, 50*time.Millisecond, 5*time.Minute, func() error {
		_, err := r.measure(ctx, load{events: 1, clients: 1, route: to(orderField, tenantName(r.customers.count-1))}, r.customers.api)
		return err
	})
	if err == nil {
		r.note(row+"from a restart to the first delivery", "%.1f s", time.Since(began).Seconds())
	}
	return err
}

// addCustomers reports what the endpoints cost the operator and the control plane.
func (r *rig) addCustomers(ctx context.Context, count int, row string) (err error) {
	before, err := r.controlPlaneUse(ctx)
	if err != nil {
		return err
	}
	if r.customers, err = r.seedCustomers(ctx, count); err != nil {
		return err
	}
	if err := r.Operator.Launch(); err != nil {
		return err
	}
	if err := errors.Join(r.Operator.WaitReady(ctx), r.awaitReconciled(ctx, count), awaitRest(ctx, r.Operator.PID())); err != nil {
		return err
	}
	peak, peakErr := processMemory(r.Operator.PID(), "VmHWM")
	after, err := r.controlPlaneUse(ctx)
	if err := errors.Join(peakErr, err); err != nil {
		return err
	}
	r.note(row+"the operator's peak memory", "%d MiB", peak>>10)
	r.note(row+"added to etcd's database", "%.0f MiB", (after.etcdDisk-before.etcdDisk)/(1<<20))
	r.note(row+"added to etcd's memory", "%.0f MiB", (after.etcdMemory-before.etcdMemory)/(1<<20))
	r.note(row+"added to kube-apiserver's memory", "%.0f MiB", (after.apiServerMemory-before.apiServerMemory)/(1<<20))
	return nil
}

// awaitReconciled waits until the operator has made a pass over that many endpoints.
func (r *rig) awaitReconciled(ctx context.Context, count int) error {
	return poll(ctx, 500*time.Millisecond, 5*time.Minute, func() error {
		var metrics bytes.Buffer
		if err := (caller{URL: r.Operator.MetricsURL}).do(ctx, http.MethodGet, "", nil, &metrics); err != nil {
			return err
		}
		passes, err := metric(metrics.String(), `controller_runtime_reconcile_total{controller="webhookendpoint",result="success"}`)
		if err == nil && int(passes) < count {
			return fmt.Errorf("the operator has made only %.0f passes", passes)
		}
		return err
	})
}

// controlPlaneBytes is what etcd and kube-apiserver take.
type controlPlaneBytes struct{ etcdDisk, etcdMemory, apiServerMemory float64 }

func (r *rig) controlPlaneUse(ctx context.Context) (use controlPlaneBytes, err error) {
	var etcd bytes.Buffer
	apiServer, err := r.Kubectl(ctx, "get", "--raw", "/metrics")
	if err := errors.Join(err, caller{URL: r.EtcdURL()}.do(ctx, http.MethodGet, "/metrics", nil, &etcd)); err != nil {
		return use, err
	}
	var errs [3]error
	use.etcdDisk, errs[0] = metric(etcd.String(), "etcd_mvcc_db_total_size_in_bytes")
	use.etcdMemory, errs[1] = metric(etcd.String(), "process_resident_memory_bytes")
	use.apiServerMemory, errs[2] = metric(apiServer, "process_resident_memory_bytes")
	return use, errors.Join(errs[:]...)
}

// metric reads one series from Prometheus's text format.
func metric(text, series string) (value float64, err error) {
	_, rest, _ := strings.Cut(text, "\n"+series+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("reading %s: %w", series, err)
	}
	return value, nil
}
