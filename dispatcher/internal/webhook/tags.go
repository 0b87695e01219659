package webhook

import "slices"

// MaxTags is how many tags a publisher may give an event.
const MaxTags = 8

// AllTags returns the publisher's tags and then the type's, each once.
func (p *Publication) AllTags() []string {
	var all []string
	for _, tag := range slices.Concat(p.Tags, p.TypeTags) {
		if !slices.Contains(all, tag) {
			all = append(all, tag)
		}
	}
	return all
}

// TagBytes is about the memory that tags take.
func TagBytes(tags []string) (bytes int) {
	const headerBytes = 16
	for _, tag := range tags {
		bytes += headerBytes + len(tag)
	}
	return bytes
}
