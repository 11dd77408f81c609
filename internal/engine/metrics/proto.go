package metrics

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxRecord bounds a record of a binary log. A larger one holds an image or the like, and is passed over.
const maxRecord = 4 << 20

// field is the value of a protobuf field: a number, or the bytes of a string, a message or fixed-width numbers.
type field struct {
	varint uint64
	bytes  []byte
}

// fields lists a message's fields, as far as it is well formed.
func fields(message []byte) iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeField(message)
			if n < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(message)
			f := field{bytes: message[tag:n]}
			switch kind {
			case protowire.VarintType:
				f.varint, _ = protowire.ConsumeVarint(f.bytes)
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(f.bytes)
			default:
			}
			if message = message[n:]; !yield(number, f) {
				return
			}
		}
	}
}
