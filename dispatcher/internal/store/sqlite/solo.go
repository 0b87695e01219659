package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// ErrInUse is the error of a Lock on a file that a dispatcher is using.
var ErrInUse = errors.New("SQLite serves one replica, so stop that one or move to PostgreSQL")

// Lock makes this process a file's one dispatcher, until the result is closed or the process dies. It
// locks a file beside the database, so that other programs can still open the database itself.
func Lock(path string) (io.Closer, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("another dispatcher is using %s; %w", path, ErrInUse)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// solo is the cluster, and the session, of the one dispatcher that a file can have.
type solo struct{ id string }

// Join implements database.Database. It takes the file's lock, unless Open was given it, and keeps it until Close.
func (d *Database) Join(context.Context) (_ database.Cluster, err error) {
	if d.lock == nil {
		if d.lock, err = Lock(d.path); err != nil {
			return nil, err
		}
	}
	return &solo{id: rand.Text()}, nil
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

func (s *solo) Session() database.Session { return s }
func (s *solo) ID() string                { return s.id }
func (*solo) Context() context.Context    { return context.Background() }
func (*solo) Alive() bool                 { return true }
func (*solo) Advertise(int)               {}
func (*solo) Wake(_, _ string)            {}
func (*solo) Woken() <-chan string        { return nil }
func (*solo) Published(_, _ string)       {}
func (*solo) Arrivals() <-chan string     { return nil }
func (*solo) Leave(context.Context) error { return nil }

func (*solo) Confirm(context.Context, database.Tx, database.Session) error { return nil }

func (s *solo) Peers(context.Context, database.Querier) ([]database.Peer, error) {
	return []database.Peer{{Session: s.id}}, nil
}
