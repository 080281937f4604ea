import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Adds numbers, in a thread for each client, and does not check that they are numbers. */
public class Sums extends Thread {
    private final Socket client;

    Sums(Socket client) {
        this.client = client;
    }

    @Override
    public void run() {
        try (client) {
            BufferedReader lines = new BufferedReader(new InputStreamReader(client.getInputStream()));
            long sum = 0;
            for (String line; (line = lines.readLine()) != null; ) {
                sum += Long.parseLong(line);
                client.getOutputStream().write(Long.toString(sum).getBytes());
            }
        } catch (IOException left) {
            left.printStackTrace();
        }
    }

    public static void main(String[] arguments) throws IOException {
        ServerSocket listener = new ServerSocket(7777, 8, InetAddress.getLoopbackAddress());
        while (true) {
            new Sums(listener.accept()).start();
        }
    }
}
