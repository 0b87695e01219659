package textfile

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestTextFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Text files")
}

var _ = DescribeTable("Decode reads", func(data, encoding string) {
	Expect(Decode([]byte(data), encoding)).To(Equal("a\né"))
},
	Entry("UTF-8 with a mark", "\uFEFFa\r\né", ""),
	Entry("UTF-16 with a mark", "\xff\xfea\x00\r\x00\xe9\x00", ""),
	Entry("a named code page", "a\n\xe9", "cp1252"),
	Entry("a mark, whatever is named", "\uFEFFa\né", "windows-1252"),
)

var _ = DescribeTable("Decode refuses", func(data, encoding, cause string) {
	Expect(Decode([]byte(data), encoding)).Error().To(MatchError(ContainSubstring(cause)))
},
	Entry("a code page that is not named", "a\r\nb\r\n\xe9", "", "line 3: the text is not UTF-8"),
	Entry("a code page behind the mark of UTF-8", "\uFEFFa\n\xe9", "", "line 2: the text is not UTF-8"),
	Entry("UTF-16 without a mark", "a\x00", "", "line 1: the text is not UTF-8"),
	Entry("a workbook", "PK\x03\x04", "", "save it as CSV"),
	Entry("an unknown encoding", "a", "klingon", `"klingon" is unknown`),
)
