package watch

import "sync"

// maxSequenced bounds the changes that one watch has read and not yet applied. Past it, the watch waits.
const maxSequenced = 1024

// orderKey names something whose changes must be applied in the order of the watch: an object, a tenant or a namespace.
type orderKey struct{ kind, namespace, name string }

// sequencer runs jobs in the background. Jobs that share a key run one at a time, in the order in which they were
// added, and the others run side by side. Only one goroutine may use it.
type sequencer struct {
	room    chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// latest has, for each key with unfinished jobs, a channel that is closed when the last of them ends.
	latest map[orderKey]chan struct{}
}

func newSequencer() *sequencer {
	return &sequencer{room: make(chan struct{}, maxSequenced), latest: map[orderKey]chan struct{}{}}
}

// add takes keys that differ from each other.
func (s *sequencer) add(keys []orderKey, job func()) {
	s.room <- struct{}{}
	done := make(chan struct{})
	var earlier []chan struct{}
	s.mu.Lock()
	for _, key := range keys {
		if previous := s.latest[key]; previous != nil {
			earlier = append(earlier, previous)
		}
		s.latest[key] = done
	}
	s.mu.Unlock()
	s.running.Go(func() {
		for _, previous := range earlier {
			<-previous
		}
		job()
		s.finish(keys, done)
	})
}

func (s *sequencer) finish(keys []orderKey, done chan struct{}) {
	s.mu.Lock()
	for _, key := range keys {
		if s.latest[key] == done {
			delete(s.latest, key)
		}
	}
	s.mu.Unlock()
	close(done)
	<-s.room
}

// wait returns when every job has ended.
func (s *sequencer) wait() { s.running.Wait() }
