package sender

import (
	"context"
	"sync"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/amqp"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/kafka"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/nats"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/s3"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker/sqs"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

var newProducers = map[brokerurl.Kind]broker.NewProducer{
	brokerurl.Kafka: kafka.NewProducer, brokerurl.NATS: nats.NewProducer, brokerurl.AMQP: amqp.NewProducer,
	brokerurl.SQS: sqs.NewProducer, brokerurl.S3: s3.NewProducer,
}

const (
	maxIdleProducers = 256
	producerIdleTime = 30 * time.Second
	// maxProducerSockets bounds what a server can make one endpoint open by advertising addresses.
	maxProducerSockets = 32
)

// producer is one endpoint's client of its broker.
type producer struct {
	endpoint *webhook.Endpoint
	server   *broker.Server
	keys     keys

	// client and err are set before opened is closed.
	opened chan struct{}
	client broker.Producer
	err    error

	// The mutex of producers guards the rest. idle is set while there are no users.
	users int
	idle  *time.Timer
}

// producers keeps a client for each endpoint that has lately sent to a broker. One that is no longer the current
// one closes when its last user leaves.
type producers struct {
	dialer  *egress.Dialer
	guard   egress.Guard
	running sync.WaitGroup

	mu      sync.Mutex
	current map[string]*producer
	idle    *fair.Shares
}

// use returns the endpoint's producer, and whether it was connected already. Call leave unless there is an error.
func (all *producers) use(ep *webhook.Endpoint) (p *producer, reused bool, err error) {
	defer all.dialer.Preload(ep.Credentials.TLS)()
	all.mu.Lock()
	defer all.mu.Unlock()
	p = all.current[ep.ID]
	if p == nil || !sameRoute(p.endpoint, ep) {
		all.drop(ep.ID)
		if p, err = all.open(ep); err != nil {
			return nil, false, err
		}
		p.users, all.current[ep.ID] = 1, p
		return p, false, nil
	}
	all.endIdle(p)
	p.users++
	select {
	case <-p.opened:
		return p, p.err == nil, nil
	default:
		return p, false, nil
	}
}

func (all *producers) open(ep *webhook.Endpoint) (p *producer, err error) {
	p = &producer{endpoint: ep, server: &broker.Server{Login: ep.Credentials.Login}, opened: make(chan struct{})}
	if p.server.Address, err = all.guard.BrokerAddress(ep.URL); err != nil {
		return nil, err
	}
	if p.keys, err = newKeys(&ep.Credentials); err != nil {
		return nil, err
	}
	if p.server.Sockets, err = all.dialer.Sockets(egress.Profile{Tenant: ep.Tenant != "", TLS: ep.Credentials.TLS}, maxProducerSockets); err != nil {
		return nil, err
	}
	// Connecting outlasts the attempt that began it, since other attempts may be waiting for it too.
	all.running.Go(func() {
		defer close(p.opened)
		ctx, cancel := context.WithTimeout(context.Background(), ep.Policy.Timeout+time.Second)
		defer cancel()
		defer context.AfterFunc(p.server.Sockets.Context(), cancel)()
		p.client, p.err = newProducers[p.server.Kind](ctx, p.server)
	})
	return p, nil
}

// leave ends one use. It drops a producer that has failed, so that nothing which it still holds is sent later.
func (all *producers) leave(p *producer, failed bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	id := p.endpoint.ID
	p.users--
	if all.current[id] == p && (failed || p.users == 0 && !all.idle.Admits(ownerOf(p.endpoint), 1)) {
		delete(all.current, id)
	}
	switch {
	case p.users > 0:
	case all.current[id] != p:
		all.close(p, !failed)
	default:
		all.idle.Take(ownerOf(p.endpoint), 1)
		p.idle = time.AfterFunc(producerIdleTime, func() {
			all.mu.Lock()
			defer all.mu.Unlock()
			if all.current[id] == p && p.users == 0 {
				all.drop(id)
			}
		})
	}
}

func (all *producers) endIdle(p *producer) {
	if p.idle != nil {
		p.idle.Stop()
		all.idle.Give(ownerOf(p.endpoint), 1)
		p.idle = nil
	}
}

// drop forgets an endpoint's producer, and closes it unless it is in use. The caller holds the mutex.
func (all *producers) drop(endpointID string) {
	if p := all.current[endpointID]; p != nil {
		all.endIdle(p)
		delete(all.current, endpointID)
		if p.users == 0 {
			all.close(p, true)
		}
	}
}

func (all *producers) close(p *producer, politely bool) {
	all.running.Go(func() {
		if !politely {
			p.server.Sockets.Close()
		}
		<-p.opened
		p.server.Close(p.client)
	})
}

func (all *producers) forget(endpointID string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.drop(endpointID)
}

func (all *producers) closeAll() {
	all.mu.Lock()
	for id := range all.current {
		all.drop(id)
	}
	all.mu.Unlock()
	all.running.Wait()
}
