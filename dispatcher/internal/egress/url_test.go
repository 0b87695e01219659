package egress

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"/h?city=São", "/a%2Fb/café", "/a b/{%2f}?x=100% y", "/\xff%2F|^`\"<>\\[]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		u, err := ParseURL("https://crm.test/" + rest)
		if err != nil {
			return
		}
		sent := u.RequestURI()
		if strings.ContainsFunc(sent, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("%q cannot be in a request line", sent)
		}
		if again, err := ParseURL("https://crm.test" + sent); err != nil || again.RequestURI() != sent {
			t.Fatalf("%q changes when it is read again: %v, %v", sent, again, err)
		}
		typed, _, _ := strings.Cut(strings.ReplaceAll("/"+strings.TrimRightFunc(rest, invisible), "#", "?"), "?")
		path, _ := url.PathUnescape(typed)
		if u.Path != path || strings.Count(u.EscapedPath(), "/") != strings.Count(typed, "/") {
			t.Fatalf("the path %q is sent as %q", typed, u.EscapedPath())
		}
	})
}
