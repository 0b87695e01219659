package postgres

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

const (
	renewEvery = time.Second
	// Peers may take a session's leases sessionTTL after its last renewal, by the server's clock.
	// The holder gives up sessionMargin sooner, by its own, counting from before it asked.
	sessionTTL    = 15 * time.Second
	sessionMargin = 3 * time.Second
)

// session implements store.Session. Once lapsed it never revives.
type session struct {
	id     string
	ctx    context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	until  atomic.Pointer[time.Time]
}

func (s *session) ID() string               { return s.id }
func (s *session) Context() context.Context { return s.ctx }

func (s *session) Alive() bool {
	if time.Now().After(*s.until.Load()) {
		s.cancel()
	}
	return s.ctx.Err() == nil
}

func (s *session) extend(asked time.Time) {
	until := asked.Add(sessionTTL - sessionMargin)
	s.until.Store(&until)
	s.timer.Reset(time.Until(until))
}

// cluster implements store.Cluster.
type cluster struct {
	*wakeups

	db      *Database
	current atomic.Pointer[session]
	busy    atomic.Int64
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Join implements store.Database.
func (d *Database) Join(ctx context.Context) (store.Cluster, error) {
	c := &cluster{db: d, wakeups: newWakeups(d)}
	if err := c.begin(ctx); err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.running.Go(func() { c.keepAlive(ctx) })
	c.running.Go(func() { c.notify(ctx) })
	c.running.Go(func() { c.listen(ctx, func() string { return c.Session().ID() }) })
	return c, nil
}

func (c *cluster) begin(ctx context.Context) error {
	s, asked := &session{id: rand.Text()}, time.Now()
	_, err := c.db.writes.Exec(ctx, `WITH lapsed AS (
			DELETE FROM sessions WHERE id IN (SELECT id FROM sessions WHERE expires_at < now() FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (id, busy, expires_at) VALUES ($1, 0, now() + $2::interval)`, s.id, sessionTTL)
	if err != nil {
		return err
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.timer = time.AfterFunc(sessionTTL, s.cancel)
	s.extend(asked)
	c.current.Store(s)
	return nil
}

// keepAlive does not report failures: one that lasts ends the session, which the scheduler reports.
func (c *cluster) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = c.renew(ctx)
		}
	}
}

func (c *cluster) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sessionMargin)
	defer cancel()
	s, asked := c.current.Load(), time.Now()
	if !s.Alive() {
		return c.begin(ctx)
	}
	tag, err := c.db.writes.Exec(ctx, `UPDATE sessions SET expires_at = now() + $2::interval, busy = $3
		WHERE id = $1 AND expires_at > clock_timestamp()`, s.id, sessionTTL, c.busy.Load())
	switch {
	case err != nil:
		return err
	case tag.RowsAffected() == 0:
		s.cancel()
	case s.Alive():
		s.extend(asked)
	}
	return nil
}

func (c *cluster) Session() store.Session { return c.current.Load() }
func (c *cluster) Advertise(busy int)     { c.busy.Store(int64(busy)) }

func (*cluster) Peers(ctx context.Context, q store.Querier) ([]store.Peer, error) {
	var peers []store.Peer
	err := q.Query(ctx, func(row store.Scanner) error {
		var p store.Peer
		err := row.Scan(&p.Session, &p.Busy)
		peers = append(peers, p)
		return err
	}, `SELECT id, busy FROM sessions WHERE expires_at > clock_timestamp() ORDER BY id`)
	return peers, err
}

func (c *cluster) Leave(ctx context.Context) error {
	c.stop()
	c.running.Wait()
	s := c.current.Load()
	s.timer.Stop()
	s.cancel()
	_, err := c.db.writes.Exec(ctx, `DELETE FROM sessions WHERE id = $1`, s.id)
	return err
}
