package endpointrepo

import (
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = DescribeTable("A URL's user and password", func(text, wantURL, wantPair string) {
	rest, login, err := cutUserInfo(text)
	authorization := ""
	if login != nil {
		authorization = basicAuthorization(login)
	}
	Expect(err).NotTo(HaveOccurred())
	Expect(rest).To(Equal(wantURL))
	Expect(base64.StdEncoding.DecodeString(strings.TrimPrefix(authorization, "Basic "))).To(BeEquivalentTo(wantPair))
},
	Entry(nil, "https://a:b@host/p", "https://host/p", "a:b"),
	Entry(nil, "https://token@host", "https://host", "token:"),
	Entry(nil, "https://a@b.c:p@ss:%2F+@host:8/", "https://host:8/", "a@b.c:p@ss:/+"),
	Entry(nil, "https://@host", "https://host", ""),
	Entry(nil, "https://host/a@b?c=d@e", "https://host/a@b?c=d@e", ""),
)

var _ = DescribeTable("What cannot be seen in a URL", func(path string, accepted bool) {
	_, err := pastedURL("url", "https://host/"+path+"/in")
	Expect(err == nil).To(Equal(accepted), "%v", err)
},
	Entry("belongs to an emoji", "\u2764\ufe0f\u200d\U0001F525", true),
	Entry("belongs to a Persian word", "\u0645\u06cc\u200c\u0631\u0648\u0645", true),
	Entry("was pasted with Latin letters", "a\u200db", false),
	Entry("is a zero-width space", "é\u200b", false),
)

var _ = DescribeTable("Two URLs have the same origin", func(other string, want bool) {
	Expect(sameOrigin("https://crm.example.com/a", other)).To(Equal(want))
},
	Entry(nil, "https://CRM.example.com:443/b?c", true),
	Entry(nil, "http://crm.example.com:443/a", false),
	Entry(nil, "https://crm.example.com:8443/a", false),
	Entry(nil, "https://crm.example.com.example.org/a", false),
)

// FuzzUserInfo checks that no URL keeps a password.
func FuzzUserInfo(f *testing.F) {
	f.Add("https://a:b@c@host/p@q")
	f.Add("https://%zz@host")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		if rest, _, err := cutUserInfo(text); err != nil {
			g.Expect(webhook.KindOf(err)).To(Equal(webhook.Invalid))
		} else {
			g.Expect(userInfo.MatchString(rest)).To(BeFalse())
		}
	})
}
