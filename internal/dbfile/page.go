package dbfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
)

// bbolt's file format, version 2. A node is a header, a table of elements, and
// then their keys and values back to back. It takes one page, or runs on into more.
const (
	headerSize  = 16 // id u64, kind u16, count u16, further pages u32
	elementSize = 16 // branch: offset, key size u32, child u64; leaf: flags, offset, key size, value size u32
	bucketSize  = 16 // root page u64, sequence u64; with root 0 the bucket's only leaf follows

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10

	bucketFlag = 0x01

	metaFreelistAt    = headerSize + 32
	metaTransactionAt = headerSize + 48
	noFreelist        = math.MaxUint64
)

var order = binary.NativeEndian

// node is the bytes of a page and of those that it runs on into.
type node []byte

func (n node) id() uint64    { return order.Uint64(n) }
func (n node) kind() uint16  { return order.Uint16(n[8:]) }
func (n node) count() int    { return int(order.Uint16(n[10:])) }
func (n node) pages() uint64 { return 1 + uint64(order.Uint32(n[12:])) }

func (n node) tableEnd() int64 { return headerSize + elementSize*int64(n.count()) }

// element says where in its node a key and its value lie.
type element struct {
	key, value, end int64
	child           uint64 // of a branch
	isBucket        bool   // of a leaf
}

func (n node) element(i int) element {
	at := headerSize + elementSize*int64(i)
	field := func(k int64) int64 { return int64(order.Uint32(n[at+4*k:])) }
	if n.kind() == branchPage {
		key := at + field(0)
		return element{key: key, value: key + field(1), end: key + field(1), child: order.Uint64(n[at+8:])}
	}
	key := at + field(1)
	return element{key: key, value: key + field(2), end: key + field(2) + field(3), isBucket: field(0)&bucketFlag != 0}
}

// length is where the last element ends. It is not ok unless each starts where the one before it ends.
func (n node) length() (length int64, ok bool) {
	length = n.tableEnd()
	if length > int64(len(n)) {
		return 0, false
	}
	for i := range n.count() {
		e := n.element(i)
		if e.key != length || e.key == e.value {
			return 0, false
		}
		length = e.end
	}
	return length, true
}

// pager reads nodes, and lets each page be used once. That is what ends a cycle.
type pager struct {
	file io.ReaderAt
	header
	used big.Int // a bit for each page: 256 KiB at 8 GiB
}

// claim reads the first page of a node into buffer, and marks all its pages as used.
func (p *pager) claim(id uint64, buffer node) (node, error) {
	total := uint64(p.size / p.pageSize)
	if id >= total {
		return nil, damaged("page %d lies beyond its %d pages", id, total)
	}
	n, err := p.extend(id, buffer[:0], p.pageSize)
	if err != nil {
		return nil, err
	}
	if n.id() != id || n.pages() > total-id {
		return nil, damaged("page %d is blank or overwritten", id)
	}
	for page := int(id); page < int(id+n.pages()); page++ {
		if p.used.Bit(page) != 0 {
			return nil, damaged("page %d is used twice", page)
		}
		p.used.SetBit(&p.used, page, 1)
	}
	return n, nil
}

// extend reads on until n is that long.
func (p *pager) extend(id uint64, n node, length int64) (node, error) {
	have := int64(len(n))
	if length <= have {
		return n, nil
	}
	n = slices.Grow(n, int(length-have))[:length]
	if _, err := p.file.ReadAt(n[have:], int64(id)*p.pageSize+have); err != nil {
		return nil, fmt.Errorf("cannot read page %d: %w", id, err)
	}
	return n, nil
}

// read returns a whole branch or leaf whose elements all lie inside it.
func (p *pager) read(id uint64, buffer node, longestLeaf int64) (node, error) {
	n, err := p.claim(id, buffer)
	if err != nil {
		return nil, err
	}
	room := int64(n.pages()) * p.pageSize
	switch n.kind() {
	case branchPage:
		room = min(room, longestIndex)
	case leafPage:
		room = min(room, longestLeaf)
	default:
		return nil, damaged("page %d is neither a branch nor a leaf", id)
	}
	if n, err = p.extend(id, n, min(n.tableEnd(), room)); err != nil {
		return nil, err
	}
	length, ok := n.length()
	if !ok || length > room {
		return nil, damaged("the entries of page %d do not fit it", id)
	}
	return p.extend(id, n, length)
}

// claimFixedPages checks the pages outside the tree: both meta pages, and the list of free pages if one is stored.
func (p *pager) claimFixedPages() error {
	freelist := uint64(noFreelist)
	for id := range uint64(2) {
		meta, err := p.claim(id, nil)
		if err != nil {
			return err
		}
		if meta.kind() != metaPage {
			return damaged("page %d is blank or overwritten", id)
		}
		if order.Uint64(meta[metaTransactionAt:]) == p.transaction {
			freelist = order.Uint64(meta[metaFreelistAt:])
		}
	}
	if freelist == noFreelist {
		return nil
	}
	list, err := p.claim(freelist, nil)
	if err == nil && list.kind() != freelistPage {
		err = damaged("page %d is not the list of free pages", freelist)
	}
	return err
}
