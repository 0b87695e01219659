package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// sources compares the everyday load over HTTP with the same events written, one at a time, to an outbox and to NATS.
func sources(ctx context.Context, r *rig) (err error) {
	var undo []func() error
	defer func() { err = errors.Join(err, runAll(undo)) }()
	if err := r.useEmptyWithSources(ctx); err != nil {
		return err
	}
	overHTTP := r.everydayLoad(shortRun)
	toOutbox, toNATS := overHTTP, overHTTP
	toOutbox.key, toNATS.key = nil, nil
	if toOutbox.write, err = r.outboxWriter(ctx, &undo); err != nil {
		return err
	}
	if toNATS.write, err = r.natsWriter(ctx, &undo); err != nil {
		return err
	}
	results, err := r.alternate(ctx, r.own("HTTP", overHTTP), r.own("outbox", toOutbox), r.own("NATS", toNATS))
	if err != nil {
		return err
	}
	for i, name := range []string{"From an outbox", "From NATS"} {
		r.note(name+": events a second", "%.0f", medianOf(results[i+1], rate))
		r.note(name+": against everyday", "%.2f", share(results[i+1], results[0]))
	}
	toOutbox.perSecond, toOutbox.events = 100, 1+int(50*r.opts.window.Seconds())
	if results, err = r.alternate(ctx, r.own("outbox", toOutbox)); err == nil {
		r.note("From an outbox at 100 a second: median latency", "%.1f ms", medianOf(results[0], p50))
	}
	return err
}

func runAll(steps []func() error) (err error) {
	for _, step := range steps {
		err = errors.Join(err, step())
	}
	return err
}

// useEmptyWithSources starts a dispatcher on a new store, and lets it read sources on loopback.
func (r *rig) useEmptyWithSources(ctx context.Context) error {
	return errors.Join(r.newStore(ctx), r.launch(r.program, 1, "--allow-source-cidr=127.0.0.0/8"), r.awaitIdle(ctx, 1))
}

// outboxWriter commits each event in a transaction of its own.
func (r *rig) outboxWriter(ctx context.Context, undo *[]func() error) (writer, error) {
	q, err := r.addSource(ctx, brokerurl.Postgres, undo)
	if err != nil {
		return nil, err
	}
	conns := make([]*pgx.Conn, clients)
	for i := range conns {
		if conns[i], err = q.Connect(ctx); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, l *load, mark []byte, client, i int) error {
		field, tenant := l.route(i)
		_, err := conns[client].Exec(ctx, "INSERT INTO "+q.Name+" (field, tenant, payload) VALUES ($1, $2, $3)", field, tenant, string(l.appendPayload(nil, mark, i)))
		return err
	}, nil
}

// natsWriter waits for each message's acknowledgement.
func (r *rig) natsWriter(ctx context.Context, undo *[]func() error) (writer, error) {
	q, err := r.addSource(ctx, brokerurl.NATS, undo)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(q.Address, nats.UserInfo(q.Login.Name, q.Login.Secret), nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	stream, err := jetstream.New(conn)
	return func(ctx context.Context, l *load, mark []byte, _, i int) error {
		_, err := stream.Publish(ctx, q.Name, l.body(mark, i))
		return err
	}, err
}

// addSource starts a server, and returns when a dispatcher reads a queue of it.
func (r *rig) addSource(ctx context.Context, kind brokerurl.Kind, undo *[]func() error) (*brokertest.Queue, error) {
	q, err := startQueue(ctx, kind, undo)
	if err != nil {
		return nil, err
	}
	return q, r.readQueue(ctx, q, undo)
}

func startQueue(ctx context.Context, kind brokerurl.Kind, undo *[]func() error) (*brokertest.Queue, error) {
	server, err := brokertest.Start(ctx, kind, brokertest.Options{})
	if err != nil {
		return nil, err
	}
	*undo = append(*undo, server.Close)
	return server.NewQueue(ctx, "")
}

// readQueue makes an EventSource for a queue, and returns when that is ready.
func (r *rig) readQueue(ctx context.Context, q *brokertest.Queue, undo *[]func() error) error {
	named := metav1.ObjectMeta{Namespace: r.namespace, Name: string(q.Kind), Labels: map[string]string{"entrega.dev/use": "endpoint"}}
	source := &entregav1.EventSource{ObjectMeta: named, Spec: entregav1.EventSourceSpec{URL: q.URL(brokerurl.Source, ""), CredentialsSecretName: named.Name}}
	for _, obj := range []client.Object{&corev1.Secret{ObjectMeta: named, StringData: q.Credentials()}, source} {
		if err := r.Client.Create(ctx, obj); err != nil {
			return err
		}
		*undo = append(*undo, func() error { return r.Client.Delete(context.WithoutCancel(ctx), obj) })
	}
	return poll(ctx, 100*time.Millisecond, time.Minute, func() error {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(source), source)
		if err == nil && !meta.IsStatusConditionTrue(source.Status.Conditions, entregav1.ConditionReady) {
			err = fmt.Errorf("the source has the conditions %v", source.Status.Conditions)
		}
		return err
	})
}
