package fair

// headroom is the part of what an owner holds at each level that it must leave free for others.
const headroom = 8

// Shares counts who holds how much of a capacity. It is not safe for concurrent use.
//
// An owner may take an amount if
//
//	free - amount >= (held by its namespace + held by its tenant + held by itself) / 8
//
// So of 1,100, an endpoint that is alone gets 800, since 300 >= 3 * 800 / 8. A tenant alone gets 4/5
// and a namespace 8/9. The rest stays free for owners that hold less.
type Shares struct {
	capacity int
	all      holding
}

type holding struct {
	amount int
	parts  map[string]*holding
}

// NewShares returns a capacity of which nothing is held.
func NewShares(capacity int) *Shares { return &Shares{capacity: capacity} }

// Used is what all owners hold together.
func (s *Shares) Used() int { return s.all.amount }

// Held returns what the owner's namespace, its tenant and the owner itself hold.
func (s *Shares) Held(o Owner) (held [levels]int) {
	h := &s.all
	for level, name := range o.path() {
		if h = h.parts[name]; h == nil {
			break
		}
		held[level] = h.amount
	}
	return held
}

// Admits reports whether the owner may take amount more. While nothing is held, any amount is admitted.
func (s *Shares) Admits(o Owner, amount int) bool {
	held := s.Held(o)
	return s.all.amount == 0 || (s.capacity-s.all.amount-amount)*headroom >= held[0]+held[1]+held[2]
}

// Take charges amount to the owner, admitted or not.
func (s *Shares) Take(o Owner, amount int) { s.add(o, amount) }

// Give returns what the owner has taken.
func (s *Shares) Give(o Owner, amount int) { s.add(o, -amount) }

func (s *Shares) add(o Owner, amount int) {
	h := &s.all
	h.amount += amount
	for _, name := range o.path() {
		part := h.parts[name]
		if part == nil {
			if h.parts == nil {
				h.parts = map[string]*holding{}
			}
			part = &holding{}
			h.parts[name] = part
		}
		part.amount += amount
		if part.amount == 0 {
			delete(h.parts, name)
			return
		}
		h = part
	}
}
