package sqlite

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
)

// This file finds the bytes of a page that hold no data, following https://www.sqlite.org/fileformat2.html.
// The page numbers and offsets that it names are that format's.

// The roles that the pointer map gives to pages.
const (
	rootPage = iota + 1
	freePage
	firstOverflowPage
	laterOverflowPage
	childPage
)

// The first byte of a b-tree page.
const (
	indexInterior = 2
	tableInterior = 5
	indexLeaf     = 10
	tableLeaf     = 13
)

// lockByteOffset is in the one page that SQLite never uses.
const lockByteOffset = 1 << 30

// page is a page's content. Its readers return 0 for an offset outside it, so a damaged page causes no panic.
type page []byte

func (p page) uint16At(offset int) int {
	if offset < 0 || offset+2 > len(p) {
		return 0
	}
	return int(binary.BigEndian.Uint16(p[offset:]))
}

func (p page) uint32At(offset int) int64 {
	return int64(p.uint16At(offset))<<16 | int64(p.uint16At(offset+2))
}

// varintAt also returns the offset that follows the number.
func (p page) varintAt(offset int) (value int64, next int) {
	for i := 0; offset+i < len(p); i++ {
		b := int64(p[offset+i])
		if i == 8 {
			return value<<8 | b, offset + 9
		}
		value = value<<7 | b&0x7f
		if b < 0x80 {
			return value, offset + i + 1
		}
	}
	return 0, len(p)
}

// cellPointers returns where a b-tree page's array of cell offsets begins and ends.
func (p page) cellPointers() (from, to int) {
	from = 8
	if p[0] == indexInterior || p[0] == tableInterior {
		from = 12
	}
	return from, from + 2*p.uint16At(3)
}

// byteRange includes from and excludes to.
type byteRange struct{ from, to int }

// pageReader reads pages within one transaction, and keeps those that it has read.
type pageReader struct {
	q     database.Querier
	pages map[int64]page

	count int64
	// usable is a page's size without the bytes that are reserved at its end.
	size, usable int
	// trunks are the free pages that list the other free pages. It is nil until it is needed.
	trunks map[int64]bool
}

func newPageReader(ctx context.Context, q database.Querier) (*pageReader, error) {
	r := &pageReader{q: q, pages: map[int64]page{}}
	count := database.Statement{SQL: `SELECT page_count FROM pragma_page_count`, Each: func(s database.Scanner) error { return s.Scan(&r.count) }}
	if err := q.Run(ctx, count); err != nil {
		return nil, err
	}
	header, err := r.page(ctx, 1)
	if err != nil {
		return nil, err
	}
	r.size, r.usable = len(header), len(header)-int(header[20])
	return r, nil
}

// load reads those of the pages that exist.
func (r *pageReader) load(ctx context.Context, numbers []int64) error {
	return r.q.Run(ctx, database.Statement{
		SQL:  `SELECT pgno, data FROM json_each($1) AS listed CROSS JOIN sqlite_dbpage WHERE pgno = listed.value`,
		Args: database.Row{jsonList(numbers)},
		Each: func(s database.Scanner) error {
			var number int64
			var content []byte
			err := s.Scan(&number, &content)
			r.pages[number] = content
			return err
		},
	})
}

func (r *pageReader) page(ctx context.Context, number int64) (page, error) {
	if r.pages[number] == nil {
		if err := r.load(ctx, []int64{number}); err != nil {
			return nil, err
		}
	}
	if r.pages[number] == nil {
		return nil, damaged(number)
	}
	return r.pages[number], nil
}

func damaged(number int64) error {
	return fmt.Errorf("page %d of the store's file is damaged; restore a backup", number)
}

// role looks a page up in the pointer map. It is 0 for the pages that have no entry: the first one, which holds
// only the schema, the map's own, and the one that SQLite never uses.
func (r *pageReader) role(ctx context.Context, number int64) (role byte, parent int64, err error) {
	const entrySize = 5
	group, lockPage := int64(r.usable/entrySize+1), int64(lockByteOffset/r.size+1)
	mapPage := (number-2)/group*group + 2
	if mapPage == lockPage {
		mapPage++
	}
	if number <= mapPage || number == lockPage {
		return 0, 0, nil
	}
	entries, err := r.page(ctx, mapPage)
	if err != nil {
		return 0, 0, err
	}
	offset := entrySize * int(number-mapPage-1)
	return entries[offset], entries.uint32At(offset + 1), nil
}

// cleaned returns a page with zeros wherever it holds no data, and whether that differs from the page.
func (r *pageReader) cleaned(ctx context.Context, number int64) (clean []byte, differs bool, err error) {
	p, err := r.page(ctx, number)
	if err != nil {
		return nil, false, err
	}
	unused, err := r.unused(ctx, number, p)
	if err != nil {
		return nil, false, err
	}
	clean = p
	for _, part := range unused {
		if part.from > part.to || part.to > r.usable {
			return nil, false, damaged(number)
		}
		if bytes.Count(p[part.from:part.to], []byte{0}) == part.to-part.from {
			continue
		}
		if !differs {
			clean, differs = slices.Clone(p), true
		}
		clear(clean[part.from:part.to])
	}
	return clean, differs, nil
}

func (r *pageReader) unused(ctx context.Context, number int64, p page) ([]byteRange, error) {
	role, _, err := r.role(ctx, number)
	switch {
	case err != nil:
		return nil, err
	case role == rootPage || role == childPage:
		return unusedInTree(number, p)
	case role == freePage:
		return r.unusedInFreePage(ctx, number, p)
	case (role == firstOverflowPage || role == laterOverflowPage) && p.uint32At(0) == 0:
		return r.unusedAfterOverflow(ctx, number)
	default:
		return nil, nil
	}
}

// unusedInTree returns the gap before a b-tree page's cells, and the free blocks between them without their headers.
func unusedInTree(number int64, p page) ([]byteRange, error) {
	if !slices.Contains([]byte{indexInterior, tableInterior, indexLeaf, tableLeaf}, p[0]) {
		return nil, damaged(number)
	}
	_, pointersEnd := p.cellPointers()
	// The offset 65,536 is stored as 0.
	reached := (p.uint16At(5)-1)&0xffff + 1
	unused := []byteRange{{pointersEnd, reached}}
	for block := p.uint16At(1); block != 0; block = p.uint16At(block) {
		size := p.uint16At(block + 2)
		if block < reached || size < 4 {
			return nil, damaged(number)
		}
		reached = block + size
		unused = append(unused, byteRange{block + 4, reached})
	}
	return unused, nil
}

// unusedInFreePage returns the whole page or, for a trunk, what follows its list.
func (r *pageReader) unusedInFreePage(ctx context.Context, number int64, p page) ([]byteRange, error) {
	if r.trunks == nil {
		r.trunks = map[int64]bool{}
		for next := r.pages[1].uint32At(32); next != 0 && !r.trunks[next]; {
			trunk, err := r.page(ctx, next)
			if err != nil {
				return nil, err
			}
			r.trunks[next] = true
			next = trunk.uint32At(0)
		}
	}
	if r.trunks[number] {
		return []byteRange{{8 + 4*int(p.uint32At(4)), r.usable}}, nil
	}
	return []byteRange{{0, r.usable}}, nil
}

// unusedAfterOverflow returns what follows a long row's end in its last page. Only the row's cell knows its length.
func (r *pageReader) unusedAfterOverflow(ctx context.Context, last int64) ([]byteRange, error) {
	perPage := int64(r.usable - 4)
	for number, before := last, int64(0); before < r.count; before++ {
		role, parent, err := r.role(ctx, number)
		switch {
		case err != nil || parent == 1:
			return nil, err
		case role == laterOverflowPage:
			number = parent
			continue
		case role != firstOverflowPage:
			return nil, damaged(number)
		}
		owner, err := r.page(ctx, parent)
		if err != nil {
			return nil, err
		}
		used := r.overflowOf(owner, number) - before*perPage
		if used <= 0 || used > perPage {
			break
		}
		return []byteRange{{4 + int(used), r.usable}}, nil
	}
	return nil, damaged(last)
}

// overflowOf returns how many bytes a cell of a b-tree page keeps in the chain that begins at first, or 0 if none does.
func (r *pageReader) overflowOf(p page, first int64) int64 {
	usable := int64(r.usable)
	least, most := (usable-12)*32/255-23, (usable-12)*64/255-23
	if p[0] == tableLeaf {
		most = usable - 35
	}
	for pointer, end := p.cellPointers(); pointer < end; pointer += 2 {
		offset := p.uint16At(pointer)
		if p[0] == indexInterior {
			offset += 4 // The child's page number comes first.
		}
		size, offset := p.varintAt(offset)
		if p[0] == tableLeaf {
			_, offset = p.varintAt(offset) // The row's id follows its size.
		}
		local := least + (size-least)%(usable-4)
		if local > most {
			local = least
		}
		if size > most && p.uint32At(offset+int(local)) == first {
			return size - local
		}
	}
	return 0
}
