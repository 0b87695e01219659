package commit

import "time"

const (
	// targetWork is how long a batch's rows may take, beyond what any commit takes.
	targetWork = 20 * time.Millisecond

	minBudget, maxBudget = 256, 2048
)

// sizer finds the cost that fits into targetWork. A far server or a slow disk delays every commit alike,
// and smaller batches would not help with that, so it discounts the quickest recent commit.
type sizer struct {
	budget   int
	quickest time.Duration
}

func newSizer() *sizer { return &sizer{budget: maxBudget / 2, quickest: time.Hour} }

func (s *sizer) learn(cost int, took time.Duration) {
	s.quickest = min(took, s.quickest+s.quickest/100+time.Microsecond)
	if cost < minBudget {
		return
	}
	fits := int64(cost) * int64(targetWork) / int64(max(took-s.quickest, time.Microsecond))
	s.budget = (3*s.budget + int(min(max(fits, minBudget), maxBudget))) / 4
}
