package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// SQLite needs free space even to delete, because each change first goes to the log. So a dispatcher keeps
// a file of zeros beside the store, the reserve, and deletes it when the volume is full. The store then takes
// no events until the reserve fits again, which leaves that space to retention and erasure.

const (
	reserveSuffix = ".reserve"
	// maxReserve is as much as the log usually holds. A small volume gives a quarter of itself.
	maxReserve = 64 << 20
	// minFree is the free space below which a volume counts as full.
	minFree = 1 << 20
)

// volume is a file system's space, in bytes.
type volume struct{ free, total int64 }

func volumeOf(path string) (volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(filepath.Dir(path), &stat)
	//nolint:unconvert // the fields' types differ between platforms
	return volume{free: int64(stat.Bavail) * int64(stat.Bsize), total: int64(stat.Blocks) * int64(stat.Bsize)}, err
}

// releaseReserveIfFull deletes a store's reserve unless its volume has room for needed bytes and some more.
// It must precede opening the store, which already takes some space.
func releaseReserveIfFull(path string, needed int64) error {
	v, err := volumeOf(path)
	if err != nil || v.free >= needed+minFree {
		return err
	}
	return Remove(path + reserveSuffix)
}

// reserve watches one store's volume.
type reserve struct {
	path string
	// renews is true in the file's dispatcher. Other programs may use the reserve up, but do not make it.
	renews bool

	mu       sync.Mutex
	fullness atomic.Int32
}

func (r *reserve) state() database.Fullness { return database.Fullness(r.fullness.Load()) }

// review releases or renews the reserve. needed is what the file may have to grow by to take in its log.
func (r *reserve) review(needed int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := releaseReserveIfFull(r.path, needed); err != nil {
		return err
	}
	v, err := volumeOf(r.path)
	if err != nil {
		return err
	}
	_, statErr := os.Stat(r.path + reserveSuffix)
	size, spare, state := min(maxReserve, v.total/4), v.free-needed, database.HasRoom
	switch {
	case statErr == nil || v.total == 0:
	case spare < size/2:
		state = database.FullForOutcomes
	case spare < size+size/4:
		state = database.FullForEvents
	case r.renews:
		err = writeZeros(r.path+reserveSuffix, size)
	}
	r.fullness.Store(int32(state))
	return err
}

// writeZeros leaves no file if it fails.
func writeZeros(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	zeros := make([]byte, 256<<10)
	for written := int64(0); written < size && err == nil; written += int64(len(zeros)) {
		_, err = file.Write(zeros)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, Remove(path))
	}
	return nil
}
