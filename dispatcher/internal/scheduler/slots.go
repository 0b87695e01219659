package scheduler

import "github.com/entrega-dev/entrega/dispatcher/internal/webhook"

// receiverHealth is what a lane's latest attempt has shown of its receiver.
type receiverHealth int

const (
	unproven receiverHealth = iota
	answering
	timingOut
	receiverHealths
)

// share is one lane's claim on the slots.
type share struct {
	receiverHealth receiverHealth
	// earned is how many slots the lane may have when they are scarce, besides its first.
	earned int
	// active counts its requests in flight, and trusted those of them begun while it was answering.
	active, trusted int
	waiting         bool
}

func (sh *share) learn(a webhook.Attempt, concurrency int) {
	if a.TimedOut {
		sh.receiverHealth, sh.earned = timingOut, 0
	} else {
		sh.receiverHealth, sh.earned = answering, min(sh.earned+1, concurrency)
	}
}

// slots shares the cap on requests so that receivers which hang cannot starve those which answer.
type slots struct {
	limit int
	taken [receiverHealths]int
	// answeringLanes counts the lanes that have a trusted request in flight.
	answeringLanes int
	// waiting has the lanes with work but no request in flight, which nothing else would wake.
	waiting [receiverHealths]fifo[*lane]
}

func (s *slots) total() int { return s.taken[unproven] + s.taken[answering] + s.taken[timingOut] }

// free reports whether a lane may start another request. In sixteenths of the cap: the first two
// are anybody's; then a lane needs to have earned a second slot; from twelve the earners get equal
// parts; from fourteen only first slots are given; and the last is for lanes that answer.
// Lanes that time out never have more than half.
func (s *slots) free(sh *share) bool {
	total := s.total()
	below := func(sixteenths int) bool { return total*16 < s.limit*sixteenths }
	switch {
	case !below(16), sh.receiverHealth == timingOut && s.taken[timingOut]*2 >= s.limit:
		return false
	case sh.active == 0:
		return sh.receiverHealth == answering || below(15)
	case below(2):
		return true
	case sh.active > sh.earned || !below(14):
		return false
	default:
		return below(12) || sh.active*s.answeringLanes < s.limit*14/16-(total-s.taken[answering])
	}
}

func (s *slots) take(sh *share) receiverHealth {
	s.taken[sh.receiverHealth]++
	sh.active++
	if sh.receiverHealth == answering {
		if sh.trusted++; sh.trusted == 1 {
			s.answeringLanes++
		}
	}
	return sh.receiverHealth
}

func (s *slots) give(sh *share, takenAs receiverHealth) {
	s.taken[takenAs]--
	sh.active--
	if takenAs == answering {
		if sh.trusted--; sh.trusted == 0 {
			s.answeringLanes--
		}
	}
}

func (s *slots) wait(l *lane) {
	if l.share.active == 0 && !l.share.waiting {
		l.share.waiting = true
		s.waiting[l.share.receiverHealth].push(l)
	}
}

// serve offers free slots to the waiting lanes, in turn.
func (s *slots) serve() {
	for _, class := range []receiverHealth{answering, unproven, timingOut} {
		for queue := &s.waiting[class]; len(*queue) > 0 && s.free(&share{receiverHealth: class}); {
			l := queue.pop()
			l.share.waiting = false
			l.advance()
		}
	}
}

type fifo[T any] []T

func (f *fifo[T]) push(item T) { *f = append(*f, item) }

func (f *fifo[T]) pop() T {
	item := (*f)[0]
	clear((*f)[:1])
	*f = (*f)[1:]
	return item
}
