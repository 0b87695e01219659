package postgres

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

const (
	renewEvery = time.Second
	// Peers may take a session's leases sessionTTL after its last renewal, by the server's clock.
	// The holder gives up sessionMargin sooner, by its own, counting from before it asked.
	sessionTTL    = 15 * time.Second
	sessionMargin = 3 * time.Second
)

// session implements database.Session. Once lapsed it never revives.
type session struct {
	id     string
	ctx    context.Context
	cancel context.CancelFunc
	timer  *time.Timer
	until  atomic.Pointer[time.Time]
	// server is when the server on which it began was started. Another may lack commits that it has seen,
	// and hand their positions out again.
	server time.Time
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

// cluster implements database.Cluster.
type cluster struct {
	*wakeups

	db       *Database
	current  atomic.Pointer[session]
	busy     atomic.Int64
	renewNow database.Signal
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Join implements database.Database.
func (d *Database) Join(ctx context.Context) (database.Cluster, error) {
	c := &cluster{db: d, wakeups: newWakeups(d), renewNow: database.NewSignal()}
	if err := c.begin(ctx); err != nil {
		return nil, err
	}
	d.cluster.Store(c)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.running.Go(func() { c.keepAlive(ctx) })
	c.running.Go(func() { c.poll(ctx) })
	// A pooler would leave a listening connection to others, and complain of each notification on it.
	if d.direct {
		c.running.Go(func() { c.notify(ctx) })
		c.running.Go(func() { c.listen(ctx, func() string { return c.Session().ID() }) })
	}
	return c, nil
}

func (c *cluster) begin(ctx context.Context) error {
	s, asked, previous := &session{id: rand.Text()}, time.Now(), ""
	if ended := c.current.Load(); ended != nil {
		previous = ended.id
	}
	err := c.db.writes.QueryRow(ctx, `WITH lapsed AS (
			DELETE FROM replicas WHERE id IN (
				SELECT id FROM replicas WHERE expires_at < now() OR expires_at > clock_timestamp() + 2 * $2::interval OR id = $3 FOR UPDATE SKIP LOCKED))
		INSERT INTO replicas (id, busy, expires_at) VALUES ($1, $4, now() + $2::interval) RETURNING pg_postmaster_start_time()`,
		s.id, sessionTTL, previous, c.busy.Load()).Scan(&s.server)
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
		case <-c.renewNow:
		}
		_ = c.renew(ctx)
	}
}

func (c *cluster) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sessionMargin)
	defer cancel()
	s, asked := c.current.Load(), time.Now()
	if !s.Alive() {
		return c.begin(ctx)
	}
	tag, err := c.db.writes.Exec(ctx, `UPDATE replicas SET expires_at = now() + $2::interval, busy = $3
		WHERE id = $1 AND expires_at > clock_timestamp() AND pg_postmaster_start_time() = $4`, s.id, sessionTTL, c.busy.Load(), s.server)
	switch {
	case err != nil:
		return err
	case tag.RowsAffected() == 0:
		s.cancel()
		return c.begin(ctx)
	case s.Alive():
		s.extend(asked)
	}
	return nil
}

func (c *cluster) Session() database.Session { return c.current.Load() }
func (c *cluster) Advertise(busy int)        { c.busy.Store(int64(busy)) }

func (*cluster) Confirm(ctx context.Context, tx database.Tx, s database.Session) error {
	return tx.Send(ctx, database.Statement{
		SQL: `SELECT entrega_other_server() WHERE pg_postmaster_start_time() <> $1`, Args: database.Row{s.(*session).server},
	})
}

// checkServer renews the session now, which ends it if the server is another.
func (c *cluster) checkServer() { c.renewNow.Notify() }

func (*cluster) Peers(ctx context.Context, q database.Querier) ([]database.Peer, error) {
	var peers []database.Peer
	// A session that ends far ahead was last renewed before the server's clock was set back. A live one is renewed within a second.
	err := q.Run(ctx, database.Statement{
		SQL:  `SELECT id, busy FROM replicas WHERE expires_at > clock_timestamp() AND expires_at < clock_timestamp() + $1::bigint * interval '1 second' ORDER BY id`,
		Args: database.Row{int64(2 * sessionTTL / time.Second)},
		Each: func(row database.Scanner) error {
			var p database.Peer
			err := row.Scan(&p.Session, &p.Busy)
			peers = append(peers, p)
			return err
		},
	})
	return peers, err
}

func (c *cluster) Leave(ctx context.Context) error {
	c.stop()
	c.running.Wait()
	s := c.current.Load()
	s.timer.Stop()
	s.cancel()
	_, err := c.db.writes.Exec(ctx, `DELETE FROM replicas WHERE id = $1`, s.id)
	return err
}
