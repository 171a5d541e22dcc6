// Collects garbage from within a native method, so the machine walks the stack across it.
class Collector {
    static native void collect();

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        long sum = 0;
        for (int i = 0; i < 50000; i++) {
            sum += ("" + i).hashCode();
            if (i % 10000 == 0) collect();
        }
        System.out.println(sum);
    }
}
