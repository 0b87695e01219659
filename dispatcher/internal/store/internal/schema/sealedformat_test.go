package schema

import (
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/crypt"
)

// These values are what encrypted stores hold. A change that fails a spec here would lose their history, so the values must never be made again.
const (
	storedKeyFile    = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	storedStoreKeyID = "a09f6a7077ca2a33"
	storedStoreKey   = "55fa6712faa57dbd8b08974df6008bc28ba971734ae2fa7de2c9ed1e839a10953aa47eab169cf79050cde44a55579359d9e61d9a249a7f66e7ef7194"
	storedDataKey    = "a09f6a7077ca2a33f3b0456edce4ef1bc54c9a8b03c60ca43af7eaeaab36dadab818a0a0f49c554fb7034f7021ba7cbe64595d981867dd797b8b7bbfca0fd96308cb8245fa20680ef8197e1cbb53ea84894c9a4ba93e0f770312743a8c31d03426fdba4e"
	storedDetails    = "8400483908f730b244002175052c6152a486323d792d22d30169a57f71898a9107c023ee9ca551095f177abddeb0928431a03bdcc09f000f413eb85735c04a233a9ac312f9057472616365026964000a0701"
	storedPayload    = "b2d954ec40729451d6d096d5587a3e71c37371ec86"
	storedAttempt    = "8000483908f73794517bf0aacb249451dadad8189bf90a13d9d88b6bee73043e9d9fea1ff1eed483a8d370c9f286c22c57cf99dc6be29e116c29"
	storedError      = "\x01sealed:oJ9qcHfKKjMP6qWZRuoefz57UU7elZ538sVO1pOIfzICXxM2tgWG/t3rrUwnrP3KrjOYh+Y"
)

func fromHex(text string) []byte {
	ginkgo.GinkgoHelper()
	stored, err := hex.DecodeString(text)
	Expect(err).NotTo(HaveOccurred())
	return stored
}

// blobRow is a row whose columns are all bytes.
type blobRow [][]byte

func (r blobRow) Scan(targets ...any) error {
	for i, target := range targets {
		if into, is := target.(*[]byte); is {
			*into = r[i]
		}
	}
	return nil
}

var _ = ginkgo.Describe("What an encrypted store has written", func() {
	var q SQL
	ginkgo.BeforeEach(func() {
		dir := ginkgo.GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "2027-01"), []byte(storedKeyFile), 0o600)).To(Succeed())
		files, err := crypt.ReadFiles(dir)
		Expect(files, err).To(HaveLen(1))
		key := files[0].Unwrap(crypt.StoreKeyID(fromHex(storedStoreKeyID)), fromHex(storedStoreKey))
		Expect(key).NotTo(BeNil())
		rotated := crypt.NewStoreKey()
		q = SQL{Keys: &crypt.Keys{}}
		q.Keys.Set([]*crypt.StoreKey{key, rotated}, rotated)
	})

	ginkgo.It("opens as an event", func() {
		e := Entry{Tenant: "acme", Field: "orders", Payload: fromHex(storedPayload)}
		Expect(isSealed(fromHex(storedDetails))).To(BeTrue())
		Expect(q.openDetails(&e, fromHex(storedDetails), fromHex(storedDataKey))).To(Succeed())
		Expect(e.openPayload()).To(Succeed())
		Expect(string(e.Payload)).To(Equal("\x28\xb5\x2f\xfdframe"))
		Expect(e.Tags).To(HaveExactElements("order:1", "ines"))
		Expect([]string{e.Key, e.Digest, e.Trace, e.EventID}).To(HaveExactElements("key", "digest", "trace", "id"))
		Expect(e.Internal).To(BeTrue())
		target, found := e.TargetAt(1)
		Expect(found).To(BeTrue())
		Expect(target).To(Equal(Target{Offset: 1, Endpoint: 7, Error: "refused"}))
	})

	ginkgo.It("opens as an attempt", func() {
		t := attemptTexts{startedAt: 1785160800000000, number: 2}
		Expect(q.scanAttempt(blobRow{fromHex(storedAttempt), fromHex(storedDataKey)}, &t)).To(Succeed())
		Expect([]string{t.text, t.failure, string(t.details)}).To(HaveExactElements("response", "failure", "details"))
	})

	ginkgo.It("opens as an endpoint's error", func() {
		text := storedError
		Expect(q.openText(&text, "uid")).To(Succeed())
		Expect(text).To(Equal("error"))
	})

	ginkgo.It("is found by the same blinded hashes", func() {
		Expect(blindKeyHash(q.Keys, KeyHash("shop", "acme", "key"))).To(Equal(int64(6694333435744205375)))
		Expect(blindCopyHash(q.Keys, RedeliveryKeyHash("shop", "acme", "key"))).To(Equal(int64(9134038984654634907)))
		Expect(blindTagNumber(q.Keys, TagTerm(1, "order:1").at(1<<positionBits+1))).To(Equal(int64(-9187343239758663182)))
	})
})
