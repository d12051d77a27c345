package gantry.interop.support;

import gantry.interop.harness.Server;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.remoting.exception.RemotingCommandException;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** A socket to the broker with the client's codec, for what no well-behaved client does. */
public final class RawConnection implements AutoCloseable {
  private final Socket socket;

  public RawConnection(Server server) throws IOException {
    socket = new Socket(Server.HOST, server.brokerPort());
    socket.setSoTimeout(10_000);
  }

  public RemotingCommand call(int code, String body) throws IOException, RemotingCommandException {
    var request = RemotingCommand.createRequestCommand(code, null);
    request.setBody(body.getBytes(StandardCharsets.UTF_8));
    return call(request);
  }

  /** Sends a request and returns its reply, passing over the broker's own requests. */
  public RemotingCommand call(RemotingCommand request)
      throws IOException, RemotingCommandException {
    socket.getOutputStream().write(request.encode().array());

    var in = new DataInputStream(socket.getInputStream());
    RemotingCommand received;
    do {
      received = RemotingCommand.decode(ByteBuffer.wrap(in.readNBytes(in.readInt())));
    } while (!received.isResponseType());
    return received;
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
