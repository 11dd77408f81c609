package gateway

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxBatch = 16
	// noBatchesFrom is the first version without batches.
	noBatchesFrom = "2025-06-18"
)

// message is one JSON-RPC message, after openEnvelope.
type message struct {
	envelope
	text    []byte
	problem *jsonrpc.Error
}

func openMessage(text []byte) message {
	e, problem := openEnvelope(text)
	return message{e, text, problem}
}

// openBatch returns nil for a batch that is too long, or whose answers could not all be matched to its requests.
func openBatch(text []byte) (batch []message) {
	var members []jsontext.Value
	if json.Unmarshal(text, &members, lenient) != nil || len(members) > maxBatch {
		return nil
	}
	for _, member := range members {
		m := openMessage(member)
		sameID := func(other message) bool { return other.id != nil && other.key() == m.key() }
		if m.problem != nil && m.id == nil || slices.ContainsFunc(batch, sameID) {
			return nil
		}
		batch = append(batch, m)
	}
	return batch
}

// joinAnswers makes a batch's answer. A nil answer is left out, and none at all gives nil.
func joinAnswers(answers [][]byte) []byte {
	if answers = slices.DeleteFunc(answers, func(a []byte) bool { return a == nil }); len(answers) == 0 {
		return nil
	}
	return slices.Concat([]byte("["), bytes.Join(answers, []byte(",")), []byte("]"))
}

// collect returns a function to be called n times, from any goroutine. The last call passes the joined answers to done.
func collect(n int, done answerFunc) answerFunc {
	var mu sync.Mutex
	var answers [][]byte
	return func(answer []byte) {
		mu.Lock()
		defer mu.Unlock()
		if answers = append(answers, answer); len(answers) == n {
			done(joinAnswers(answers))
		}
	}
}

// answerFunc takes a message's answer, or nil if it gets none.
type answerFunc func(answer []byte)
