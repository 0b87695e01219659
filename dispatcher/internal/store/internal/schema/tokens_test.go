package schema

import (
	"testing"
	"time"

	"github.com/onsi/gomega"
)

// FuzzTokenExpiry checks that a codec takes its own token, and no other text.
func FuzzTokenExpiry(f *testing.F) {
	codec, expiry := NewCodec([]byte("secret")), time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)
	// This one is not random, so that every fuzzing process has the same.
	own := codec.tokenText(append([]byte{0, 6, 0, 0, 0, 0, 0, 0}, make([]byte, tokenBodySize-tokenExpirySize)...))
	for _, seed := range []string{own, own[4:], own[:len(own)-1], own + "\n", "etk_", NewCodec([]byte("other")).NewToken(expiry)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := gomega.NewWithT(t)
		_, issued := codec.TokenExpiry(text)
		g.Expect(issued).To(gomega.Equal(text == own))
		at, _ := codec.TokenExpiry(codec.NewToken(expiry))
		g.Expect(at).To(gomega.Equal(expiry))
	})
}
