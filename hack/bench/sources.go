package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// allowSources lets a dispatcher read sources on loopback.
const allowSources = "--allow-source-cidr=127.0.0.0/8"

// sources compares the everyday load over HTTP with the same events written, one at a time, to an outbox and to NATS.
func sources(ctx context.Context, r *rig) (err error) {
	brokers := queues{client: r.install.sys.Client, namespace: r.install.namespace}
	defer func() { err = errors.Join(err, brokers.close()) }()
	if err := r.install.useEmpty(ctx, allowSources); err != nil {
		return err
	}
	overHTTP := r.everydayLoad(shortRun)
	toOutbox, toNATS := overHTTP, overHTTP
	toOutbox.key, toNATS.key = nil, nil
	if toOutbox.write, err = brokers.outboxWriter(ctx); err != nil {
		return err
	}
	if toNATS.write, err = brokers.natsWriter(ctx); err != nil {
		return err
	}
	results, err := r.publisher.alternate(ctx, r.own("HTTP", overHTTP), r.own("outbox", toOutbox), r.own("NATS", toNATS))
	if err != nil {
		return err
	}
	for i, name := range []string{"From an outbox", "From NATS"} {
		r.report.note(name+": events a second", "%.0f", medianOf(results[i+1], rate))
		r.report.note(name+": against everyday", "%.2f", share(results[i+1], results[0]))
	}
	toOutbox.perSecond, toOutbox.events = 100, 1+int(50*r.opts.window.Seconds())
	if results, err = r.publisher.alternate(ctx, r.own("outbox", toOutbox)); err == nil {
		r.report.note("From an outbox at 100 a second: median latency", "%.1f ms", medianOf(results[0], p50))
	}
	return err
}

// kafkaBacklog measures the dispatcher's memory while it reads 600 MB of records that zstd has packed into one fetch.
func kafkaBacklog(ctx context.Context, r *rig) (err error) {
	const recordBytes, perBatch = 100_000, 100
	brokers := queues{client: r.install.sys.Client, namespace: r.install.namespace}
	defer func() { err = errors.Join(err, brokers.close()) }()
	q, err := brokers.start(ctx, brokerurl.Kafka)
	if err != nil {
		return err
	}
	records := make([]brokertest.Message, r.scaled(6000))
	body := fmt.Sprintf(`{"field":"backlog.read","payload":{"text":%q}}`, strings.Repeat("repetitive", recordBytes/10))
	for i := range records {
		records[i].Body = body
	}
	for batch := range slices.Chunk(records, perBatch) {
		if err := q.PutBatch(ctx, kgo.ZstdCompression(), batch...); err != nil {
			return err
		}
	}
	if err := r.install.useEmpty(ctx, allowSources); err != nil {
		return err
	}
	if err := brokers.read(ctx, q); err != nil {
		return err
	}
	err = poll(ctx, 100*time.Millisecond, 10*time.Minute, func() error {
		accepted, err := scrape(ctx, r.install.first().MetricsURL, `entrega_source_messages_total{outcome="accepted"}`)
		if err == nil && int(accepted) != len(records) {
			err = fmt.Errorf("%.0f of %d records have become events", accepted, len(records))
		}
		return err
	})
	if err == nil {
		r.report.note("Peak anonymous memory, reading a compressed Kafka backlog", "%d MiB", r.install.peakAnon.Load()>>10)
	}
	return err
}

// queues starts brokers and makes EventSources for them, until it is closed.
type queues struct {
	cleanups

	client    client.Client
	namespace string
}

func (s *queues) start(ctx context.Context, kind brokerurl.Kind) (*brokertest.Queue, error) {
	server, err := brokertest.Start(ctx, kind, brokertest.Options{})
	if err != nil {
		return nil, err
	}
	s.add(server.Close)
	return server.NewQueue(ctx, "")
}

// startAndRead returns when a dispatcher reads the new queue.
func (s *queues) startAndRead(ctx context.Context, kind brokerurl.Kind) (*brokertest.Queue, error) {
	q, err := s.start(ctx, kind)
	if err != nil {
		return nil, err
	}
	return q, s.read(ctx, q)
}

// outboxWriter commits each event in a transaction of its own.
func (s *queues) outboxWriter(ctx context.Context) (writer, error) {
	q, err := s.startAndRead(ctx, brokerurl.Postgres)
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
func (s *queues) natsWriter(ctx context.Context) (writer, error) {
	q, err := s.startAndRead(ctx, brokerurl.NATS)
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

// read makes an EventSource for a queue, and returns when that is ready.
func (s *queues) read(ctx context.Context, q *brokertest.Queue) error {
	named := metav1.ObjectMeta{Namespace: s.namespace, Name: string(q.Kind), Labels: map[string]string{"entrega.dev/use": "endpoint"}}
	source := &entregav1.EventSource{ObjectMeta: named, Spec: entregav1.EventSourceSpec{URL: q.URL(brokerurl.Source, ""), CredentialsSecretName: named.Name}}
	for _, obj := range []client.Object{&corev1.Secret{ObjectMeta: named, StringData: q.Credentials()}, source} {
		if err := s.client.Create(ctx, obj); err != nil {
			return err
		}
		s.add(func() error { return s.client.Delete(context.WithoutCancel(ctx), obj) })
	}
	return poll(ctx, 100*time.Millisecond, time.Minute, func() error {
		err := s.client.Get(ctx, client.ObjectKeyFromObject(source), source)
		if err == nil && !meta.IsStatusConditionTrue(source.Status.Conditions, entregav1.ConditionReady) {
			err = fmt.Errorf("the source has the conditions %v", source.Status.Conditions)
		}
		return err
	})
}
