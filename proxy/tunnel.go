package proxy

import (
	"context"
	"io"
	"net/http"
)

// tunnel completes a WebSocket handshake, and then copies bytes both ways until
// the connection ends. It reports false, having written nothing, if the answer
// is not the handshake that the agent asked for.
func (x *exchange) tunnel(response *http.Response) bool {
	upstream, ok := response.Body.(io.ReadWriteCloser)
	if !ok || !isWebSocket(upgradeOf(x.r.Header)) || !isWebSocket(upgradeOf(response.Header)) {
		return false
	}
	agent, buffered, err := x.control.Hijack()
	if err != nil {
		return false
	}
	defer agent.Close()
	defer context.AfterFunc(x.r.Context(), func() { upstream.Close() })()

	head := *response
	head.Body = nil
	if head.Write(buffered) != nil || buffered.Flush() != nil {
		return true
	}
	halfClosed := make(chan bool, 2)
	go func() { halfClosed <- copyAndCloseWrite(upstream, agent) }()
	go func() { halfClosed <- copyAndCloseWrite(agent, upstream) }()
	if <-halfClosed {
		<-halfClosed // one side has finished speaking, and the other may go on
	}
	return true
}

// copyAndCloseWrite reports whether from ended cleanly, and that end could be
// passed on without closing the other direction.
func copyAndCloseWrite(to io.Writer, from io.Reader) bool {
	_, err := io.Copy(to, from)
	half, ok := to.(interface{ CloseWrite() error })
	return err == nil && ok && half.CloseWrite() == nil
}
