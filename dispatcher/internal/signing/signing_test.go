package signing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestSigning(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Signing")
}

var _ = It("signs with its own secret, though keys share the places of their signers", func() {
	sum := func(secret, text string) []byte {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	all := make([]*Key, len(signers)+100)
	for i := range all {
		all[i] = NewKey(strconv.Itoa(i))
	}
	for round := range 3 {
		for i, key := range all {
			prefixed, standard := key.Sign(&webhook.Job{EventID: "evt_1", Payload: []byte("{}")}, strconv.Itoa(round))
			Expect(prefixed).To(Equal(fmt.Sprintf("sha256=%x", sum(strconv.Itoa(i), fmt.Sprint(round, ".{}")))))
			Expect(standard).To(Equal("v1," + base64.StdEncoding.EncodeToString(sum(strconv.Itoa(i), fmt.Sprint("evt_1.", round, ".{}")))))
		}
	}
})
