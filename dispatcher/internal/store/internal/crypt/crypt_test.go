package crypt

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestCrypt(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Crypt")
}

var (
	// This key has both of the signs in which base64's alphabets differ.
	key  = bytes.Repeat([]byte{0xfb, 0xff, 0x01, 0x02}, 8)
	text = base64.StdEncoding.EncodeToString(key)
)

func write(path, content string) {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
}

var _ = DescribeTable("A key file as people save it", func(content string) { Expect(decodeKey([]byte(content))).To(Equal(key)) },
	Entry("with a line's end", text+"\n"),
	Entry("from Notepad", "\ufeff"+text+"\r\n"),
	Entry("from PowerShell", "\xff\xfe"+strings.Join(strings.Split(text+"\r\n", ""), "\x00")+"\x00"),
	Entry("indented and wrapped", "  "+text[:20]+"\n  "+text[20:]),
	Entry("for URLs, without padding", base64.RawURLEncoding.EncodeToString(key)),
)

var _ = DescribeTable("A file that holds no key is refused by name, and is not quoted", func(content, cause string) {
	dir := GinkgoT().TempDir()
	write(filepath.Join(dir, "good"), text)
	write(filepath.Join(dir, "bad"), content)
	Expect(ReadFiles(dir)).Error().To(MatchError(And(ContainSubstring(`"bad": `+cause), Not(ContainSubstring(text[:8])))))
},
	Entry("empty", "\n", "it is empty"),
	Entry("hexadecimal", hex.EncodeToString(key), "it is hexadecimal"),
	Entry("raw", string(key), "it is not base64"),
	Entry("short", base64.StdEncoding.EncodeToString(key[:16]), "it holds 16 bytes"),
	Entry("encoded twice", base64.StdEncoding.EncodeToString([]byte(text)), "it holds 44 bytes"),
)

var _ = Describe("A directory of keys", func() {
	It("may be a mounted Secret", func() {
		dir := GinkgoT().TempDir()
		Expect(os.Symlink("..2027_01_02", filepath.Join(dir, "..data"))).To(Succeed())
		for _, name := range []string{"2027-02", "2027-01"} {
			write(filepath.Join(dir, "..2027_01_02", name), text)
			Expect(os.Symlink("..data/"+name, filepath.Join(dir, name))).To(Succeed())
		}
		write(filepath.Join(dir, ".DS_Store"), "junk")
		write(filepath.Join(dir, "lost+found", "junk"), "junk")
		Expect(ReadFiles(dir)).To(HaveExactElements(HaveField("Name", "2027-01"), HaveField("Name", "2027-02")))
	})

	It("must exist, and hold a key", func() {
		dir := GinkgoT().TempDir()
		Expect(ReadFiles(dir)).Error().To(MatchError(ContainSubstring("holds no key file")))
		Expect(ReadFiles(filepath.Join(dir, "absent"))).Error().To(MatchError(os.ErrNotExist))
	})
})

var _ = Describe("Data keys", func() {
	var keys *Keys
	BeforeEach(func() {
		keys = &Keys{}
		first := NewStoreKey()
		keys.Set([]*StoreKey{first}, first)
	})

	It("open a value only as the part, and in the row, that it was sealed for", func() {
		k, err := keys.DataKey(keys.Sealing().NewDataKey())
		Expect(err).NotTo(HaveOccurred())
		header, row := k.AppendHeader(nil), []byte("row")
		sealed := k.Seal(nil, Payload, header, []byte("value"), row)
		Expect(k.Open(nil, Payload, header, sealed, row)).To(BeEquivalentTo("value"))
		Expect(k.Open(nil, Details, header, sealed, row)).Error().To(MatchError(ErrDamaged))
		Expect(k.Open(nil, Payload, header, sealed, []byte("another"))).Error().To(MatchError(ErrDamaged))
		Expect(k.Open(nil, Payload, k.AppendHeader(nil), sealed, row)).Error().To(MatchError(ErrDamaged))
	})

	It("are cached up to a bound, and never in place of one that the store lacks", func() {
		var id, wrapped []byte
		for range maxCachedKeys + 100 {
			id, wrapped = keys.Sealing().NewDataKey()
			Expect(keys.DataKey(id, wrapped)).Error().NotTo(HaveOccurred())
		}
		Expect(len(keys.cache.keys)).To(BeNumerically("~", maxCachedKeys-1, 1))
		Expect(keys.Cached(id)).NotTo(BeNil())
		Expect(keys.DataKey(id, nil)).Error().To(MatchError(errNoDataKey))
		Expect(keys.DataKey(NewStoreKey().NewDataKey())).Error().To(MatchError(errUnknownStoreKey))
	})
})

var _ = It("Each sealed text has a key of its own, and opens only whole and in its row", func() {
	keys, storeKey, row := &Keys{}, NewStoreKey(), []byte("row")
	keys.Set([]*StoreKey{storeKey}, storeKey)
	first, second := storeKey.SealText([]byte("value"), row), storeKey.SealText([]byte("value"), row)
	Expect(keys.OpenText(first, row)).To(BeEquivalentTo("value"))
	Expect(keys.OpenText(first, []byte("another"))).Error().To(MatchError(ErrDamaged))
	end := len(first) - saltSize
	Expect(keys.OpenText(slices.Concat(first[:end], second[end:]), row)).Error().To(MatchError(ErrDamaged))
	for size := range first {
		Expect(keys.OpenText(first[:size], row)).Error().To(MatchError(ErrDamaged))
	}
})
