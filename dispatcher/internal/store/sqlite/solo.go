package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

// solo is the cluster, and the session, of the one dispatcher that a file can have.
type solo struct {
	id   string
	lock *os.File
}

// Join implements store.Database. It locks a file beside the database, so that other programs can
// still open the database itself. The kernel drops the lock when the process dies.
func (d *Database) Join(context.Context) (store.Cluster, error) {
	lock, err := os.OpenFile(d.path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another dispatcher is using %s; SQLite serves one replica, so stop that one or move to PostgreSQL", d.path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &solo{id: rand.Text(), lock: lock}, nil
}

// checkAccess says why a file cannot serve as the database.
func checkAccess(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if info.IsDir() {
		return errors.New("it is a directory; name a file in it")
	}
	return unix.Access(path, unix.R_OK|unix.W_OK)
}

func (s *solo) Session() store.Session      { return s }
func (s *solo) ID() string                  { return s.id }
func (*solo) Context() context.Context      { return context.Background() }
func (*solo) Alive() bool                   { return true }
func (*solo) Advertise(int)                 {}
func (*solo) Wake(_, _ string)              {}
func (*solo) Woken() <-chan string          { return nil }
func (s *solo) Leave(context.Context) error { return s.lock.Close() }

func (s *solo) Peers(context.Context, store.Querier) ([]store.Peer, error) {
	return []store.Peer{{Session: s.id}}, nil
}
