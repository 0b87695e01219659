package egress

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"unique"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = ginkgo.Describe("The TLS sessions", func() {
	ginkgo.It("stay within their memory, with each issuer counted once", func() {
		const limit = 50_000
		random, s := rand.New(rand.NewPCG(1, 2)), newSessions(limit)
		for range 2000 {
			key := sessionKey{address: strconv.Itoa(random.IntN(200))}
			issuer := unique.Make(strings.Repeat("x", 1000+random.IntN(20)))
			if random.IntN(5) == 0 {
				s.put(key, nil)
				Expect(s.get(key)).To(BeNil())
				continue
			}
			next := &session{size: random.IntN(2000), issuers: []unique.Handle[string]{issuer, issuer}}
			s.put(key, next)
			Expect(s.get(key)).To(BeIdenticalTo(next))

			held, issuers := 0, map[string]bool{}
			for _, one := range s.all {
				held, issuers[one.issuers[0].Value()] = held+one.size, true
			}
			for text := range issuers {
				held += len(text)
			}
			Expect(s.size).To(And(Equal(held), BeNumerically("<=", limit)))
		}
	})
})
