# For a Podfile's :path, once make-xcframework has run.
Pod::Spec.new do |pod|
  pod.name = 'Sanderling'
  pod.version = File.read(File.join(__dir__, '../CMakeLists.txt'))[/sanderling VERSION (\S+)/, 1]
  pod.summary = 'Runs and trains ONNX models on the GPU or the CPU'
  pod.license = 'Apache-2.0'
  pod.authors = 'The Sanderling project'
  pod.homepage = "file://#{File.dirname(__dir__)}"
  pod.source = { git: File.dirname(__dir__) }
  pod.platform = :ios, '16.3'
  pod.vendored_frameworks = 'sanderling.xcframework'
end
