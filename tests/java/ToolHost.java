import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.utils.internals.Exit;

/** Runs one main method per line of JSON, which spares each tool call the start of a JVM. */
final class ToolHost {
    record Call(String main, String[] args, String stdin) {}

    record Outcome(int status, String out, String err) {}

    public static void main(String[] args) throws IOException {
        var json = new ObjectMapper();
        var calls = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var outcomes = new PrintStream(System.out, true, UTF_8);
        for (String line = calls.readLine(); line != null; line = calls.readLine()) {
            outcomes.println(json.writeValueAsString(capture(json.readValue(line, Call.class))));
        }
        Runtime.getRuntime().halt(0);
    }

    private static Outcome capture(Call call) {
        var out = new ByteArrayOutputStream();
        var err = new ByteArrayOutputStream();
        System.setIn(new ByteArrayInputStream(call.stdin().getBytes(UTF_8)));
        System.setOut(new PrintStream(out, true, UTF_8));
        System.setErr(new PrintStream(err, true, UTF_8));
        int status = run(call);
        return new Outcome(status, out.toString(UTF_8), err.toString(UTF_8));
    }

    /** A tool that asks to exit is parked, because it could catch anything thrown to stop it. */
    private static int run(Call call) {
        var status = new CompletableFuture<Integer>();
        Exit.setExitProcedure((code, message) -> {
            status.complete(code);
            new CompletableFuture<Void>().join();
        });
        new Thread(() -> status.complete(invoke(call))).start();
        return status.join();
    }

    private static int invoke(Call call) {
        try {
            var main = Class.forName(call.main()).getMethod("main", String[].class);
            main.invoke(null, (Object) call.args());
            return 0;
        } catch (InvocationTargetException failure) {
            failure.getCause().printStackTrace();
        } catch (ReflectiveOperationException | LinkageError failure) {
            failure.printStackTrace();
        }
        return 1;
    }
}
