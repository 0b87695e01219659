package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// kafkaBacklog measures the dispatcher's memory while it reads 600 MB of records that zstd has packed into one fetch.
func kafkaBacklog(ctx context.Context, r *rig) (err error) {
	const recordBytes, perBatch = 100_000, 100
	var undo []func() error
	defer func() { err = errors.Join(err, runAll(undo)) }()
	q, err := startQueue(ctx, brokerurl.Kafka, &undo)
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
	if err := r.useEmptyWithSources(ctx); err != nil {
		return err
	}
	if err := r.readQueue(ctx, q, &undo); err != nil {
		return err
	}
	if err := poll(ctx, 100*time.Millisecond, 10*time.Minute, func() error { return r.checkSourceEvents(ctx, len(records)) }); err != nil {
		return err
	}
	r.note("Peak anonymous memory, reading a compressed Kafka backlog", "%d MiB", r.peakAnon.Load()>>10)
	return nil
}

// checkSourceEvents fails unless the first dispatcher's sources have made exactly that many events, rejected ones aside.
func (r *rig) checkSourceEvents(ctx context.Context, want int) error {
	var metrics bytes.Buffer
	if err := (caller{URL: r.Dispatchers[0].MetricsURL}).do(ctx, http.MethodGet, "", nil, &metrics); err != nil {
		return err
	}
	accepted, err := metric(metrics.String(), `entrega_source_messages_total{outcome="accepted"}`)
	if err == nil && int(accepted) != want {
		err = fmt.Errorf("%.0f of %d records have become events", accepted, want)
	}
	return err
}
