import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** Prints what a model makes of a diagonal line: Client MODEL */
public class Client {
  public static void main(String[] arguments) throws Exception {
    float[][][][] pixels = new float[1][1][32][32];
    for (int i = 0; i < 32; ++i) pixels[0][0][i][i] = 1;
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    try (var session = env.createSession(arguments[0]);
        var input = OnnxTensor.createTensor(env, pixels);
        var outputs = session.run(Map.of(session.getInputInfo().keySet().iterator().next(), input))) {
      boolean isOurs = Files.readString(Path.of("/proc/self/maps")).contains("libsanderling");
      System.out.println(isOurs ? "Sanderling" : "ORT");
      for (float score : ((float[][]) outputs.get(0).getValue())[0]) System.out.print(score + " ");
    }
  }
}
