package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage bounds a line of the protocol, in bytes. The longest real call is under 64 KiB.
const maxMessage = 1 << 20

// stdio is MCP's transport of one message a line. The SDK's own ends the session
// at a line that it cannot read, which would leave positions with nobody watching
// their stops. This one answers with an error and reads on.
type stdio struct {
	in       io.Reader
	messages chan jsonrpc.Message
	closed   context.Context
	close    context.CancelFunc
	// pendingClientCalls counts the client's calls that await an answer, and pendingServerCalls the server's.
	pendingClientCalls, pendingServerCalls atomic.Int64

	writing sync.Mutex
	out     io.Writer
}

func newStdio(in io.Reader, out io.Writer) *stdio {
	s := &stdio{in: in, out: out, messages: make(chan jsonrpc.Message)}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) {
	go s.readLines()
	return s, nil
}

func (s *stdio) readLines() {
	defer s.close()
	lines := bufio.NewReaderSize(s.in, maxMessage)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			s.refuse(jsonrpc.CodeInvalidRequest, "the message is longer than 1 MiB")
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
		} else if line = bytes.TrimSpace(line); len(line) > 0 {
			s.deliver(bytes.Clone(line))
		}
		if err != nil {
			break
		}
	}
	// The SDK writes nothing once input has ended, but a script that pipes its
	// calls in still wants the answers. A call that waits on a question gets none.
	for end := time.Now().Add(callTimeout); s.pendingClientCalls.Load() > max(s.pendingServerCalls.Load(), 0) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *stdio) deliver(line []byte) {
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		s.refuse(jsonrpc.CodeParseError, "the line is not one JSON-RPC 2.0 message")
		return
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		s.pendingClientCalls.Add(1)
	} else if !ok {
		s.pendingServerCalls.Add(-1)
	}
	select {
	case s.messages <- message:
	case <-s.closed.Done():
	}
}

func (s *stdio) refuse(code int, reason string) {
	// If the client has gone, its input ends too.
	_ = s.writeLine(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, reason))
}

func (s *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-s.messages:
		return message, nil
	case <-s.closed.Done():
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); !ok {
		defer s.pendingClientCalls.Add(-1)
	} else if request.IsCall() {
		s.pendingServerCalls.Add(1)
	}
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return s.writeLine(line)
}

func (s *stdio) writeLine(line []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.out.Write(append(line, '\n'))
	return err
}

func (s *stdio) Close() error {
	s.close()
	return nil
}

func (s *stdio) SessionID() string { return "" }
