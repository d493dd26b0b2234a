package mcp

import "sync/atomic"

// A mailbox is full at either bound. It takes one message of any size.
const (
	mailboxMessages = 64
	mailboxBytes    = 1 << 20
)

// mailbox buffers a server's messages for a client. Whoever receives from messages calls took.
type mailbox struct {
	messages chan JSON
	bytes    atomic.Int64
	// emptier has a value when a message has been taken.
	emptier chan struct{}
}

func newMailbox() *mailbox {
	return &mailbox{messages: make(chan JSON, mailboxMessages), emptier: make(chan struct{}, 1)}
}

// offer adds a message unless the mailbox is full.
func (m *mailbox) offer(message JSON) bool {
	if m.bytes.Load() >= mailboxBytes {
		return false
	}
	select {
	case m.messages <- message:
		m.bytes.Add(int64(len(message)))
		return true
	default:
		return false
	}
}

// put waits until there is room for a message, or left is closed.
func (m *mailbox) put(message JSON, left <-chan struct{}) {
	for !m.offer(message) {
		select {
		case <-m.emptier:
		case <-left:
			return
		}
	}
}

func (m *mailbox) took(message JSON) JSON {
	m.bytes.Add(-int64(len(message)))
	select {
	case m.emptier <- struct{}{}:
	default:
	}
	return message
}

func (m *mailbox) drain() {
	for {
		select {
		case message := <-m.messages:
			m.took(message)
		default:
			return
		}
	}
}
