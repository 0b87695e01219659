package egress

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ParseURL reads a URL as a person has typed or pasted it. It trims what cannot be seen, and escapes what
// a request line cannot carry. What is escaped already never changes. The error does not quote the URL.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimFunc(text, invisible))
	if err != nil {
		return nil, Error("connection failed: the URL cannot be parsed")
	}
	// Given one byte that needs escaping, net/url would escape the decoded path afresh, and turn %2F into a slash.
	u.RawPath = escape(u.RawPath, "\"<>\\^`{|}")
	u.RawQuery = escape(u.RawQuery, "")
	return u, nil
}

func invisible(r rune) bool {
	return unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point)
}

// escape encodes spaces, the bytes beyond ASCII, and those in also.
func escape(text, also string) string {
	const digits = "0123456789ABCDEF"
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b == ' ' || b >= utf8.RuneSelf || strings.IndexByte(also, b) >= 0 {
			escaped.Write([]byte{'%', digits[b>>4], digits[b&15]})
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
